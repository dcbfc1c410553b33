import { type ErrorCode, messageOf, WaybillError } from "../../../protocol/errors.ts";
import { timerDelay } from "../../../protocol/timers.ts";
import type { Command, JoinOptions } from "../../../src/io/cluster.ts";
import type { Locked } from "../../../src/io/vault.ts";
import { type Driver, unavailable } from "../driver.ts";

const BATCH = 256;

type NodeMessage =
  | { name: string; body: unknown }
  | {
      answers: string;
      reply?: unknown;
      error?: { code: ErrorCode; message: string; reason?: string; retryAfter?: number };
    };

interface CommandRow {
  id: string;
  sender: string;
  body: string;
}

interface PendingCommand {
  node: string;
  resolve(reply: never): void;
  reject(error: unknown): void;
}

/** Commands between nodes. Each is a row for its recipient, and so is its reply. */
export class Commands {
  readonly #driver: Driver;
  readonly #node: string;
  readonly #joining: () => JoinOptions;
  readonly #handlers = new Map<string, (body: never, from: string) => unknown>();
  readonly #pending = new Map<string, PendingCommand>();
  /** The ids of rows that were handled and may still be stored, since their deletion failed. */
  readonly #taken = new Set<string>();
  /** Replies that the store has refused. */
  readonly #unsent: { node: string; id: string; content: NodeMessage }[] = [];
  #reading: Promise<void> | undefined;
  #isHinted = false;
  #count = 0;

  constructor(driver: Driver, node: string, joining: () => JoinOptions) {
    this.#driver = driver;
    this.#node = node;
    this.#joining = joining;
  }

  handle(name: string, handler: (body: never, from: string) => unknown): void {
    this.#handlers.set(name, handler);
  }

  ask<Body, Reply>(node: string, { name }: Command<Body, Reply>, body: Body): Promise<Reply> {
    const id = this.#nextId();
    let timer: ReturnType<typeof setTimeout>;
    return new Promise<Reply>((resolve, reject) => {
      this.#pending.set(id, { node, resolve, reject });
      timer = setTimeout(() => reject(unanswered("NO_REPLY")), timerDelay(2 * this.#joining().lease));
      this.#post(node, id, { name, body }).catch(reject);
    }).finally(() => {
      clearTimeout(timer);
      this.#pending.delete(id);
    });
  }

  /** The nodes that owe a reply. */
  get awaited(): string[] {
    return [...new Set([...this.#pending.values()].map(({ node }) => node))];
  }

  /** Gives up on the replies of a node. */
  abandon(gone: string): void {
    for (const { node, reject } of this.#pending.values()) if (node === gone) reject(unanswered("NODE_GONE"));
  }

  /** Handles every row that is stored for this node. It never rejects: the next heartbeat tries again. */
  read(): Promise<void> {
    this.#isHinted = true;
    this.#reading ??= this.#readAll().catch(() => {
      this.#reading = undefined;
    });
    return this.#reading;
  }

  async #readAll(): Promise<void> {
    for (const { node, id, content } of this.#unsent.splice(0)) void this.#reply(node, id, content);
    while (this.#isHinted) {
      this.#isHinted = false;
      const sql = "SELECT id, sender, body FROM commands WHERE node = ? ORDER BY id LIMIT ?";
      const rows = await this.#driver.query<CommandRow>({ sql, params: [this.#node, BATCH] });
      for (const row of rows.filter(({ id }) => !this.#taken.has(id))) await this.#take(row);
      const deletion = "DELETE FROM commands WHERE node = ? AND id = ?";
      if (rows.length > 0)
        await this.#driver.batch(rows.map(({ id }) => ({ sql: deletion, params: [this.#node, id] })));
      for (const { id } of rows) this.#taken.delete(id);
      if (rows.length === BATCH) this.#isHinted = true;
    }
    this.#reading = undefined;
  }

  async #take({ id, sender, body }: CommandRow): Promise<void> {
    const { vault, log } = this.#joining();
    this.#taken.add(id);
    const locked: Locked<NodeMessage> = JSON.parse(body);
    const content = await vault.unlock(locked).catch(() => undefined);
    if (!content)
      return log("error", "Another node's command can't be read. Give every node the same WAYBILL_VAULT_KEY.");
    if ("name" in content) return void this.#execute(id, sender, content);
    const { answers, reply, error } = content;
    if (error) this.#pending.get(answers)?.reject(new WaybillError(error.code, error.message, error));
    else this.#pending.get(answers)?.resolve(reply as never);
  }

  async #execute(id: string, sender: string, { name, body }: Extract<NodeMessage, { name: string }>) {
    let content: NodeMessage;
    try {
      const handler = this.#handlers.get(name);
      if (!handler) throw new WaybillError("STORE_UNAVAILABLE", "Another node is starting.", { retryAfter: 1 });
      content = { answers: id, reply: await handler(body as never, sender) };
    } catch (error) {
      const isOurs = error instanceof WaybillError;
      if (!isOurs) this.#joining().log("error", `The command ${name} failed: ${messageOf(error)}`);
      const { code, message, reason, retryAfter } = isOurs
        ? error
        : new WaybillError("INTERNAL", "Another node failed.");
      content = { answers: id, error: { code, message, reason, retryAfter } };
    }
    await this.#reply(sender, this.#nextId(), content);
  }

  async #reply(node: string, id: string, content: NodeMessage): Promise<void> {
    await this.#post(node, id, content).catch(() => this.#unsent.push({ node, id, content }));
  }

  async #post(node: string, id: string, content: NodeMessage): Promise<void> {
    const body = JSON.stringify(await this.#joining().vault.lock(content));
    const sql = "INSERT INTO commands (node, id, sender, body) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING";
    await this.#driver.batch([{ sql, params: [node, id, this.#node, body] }]).catch(unavailable);
    this.#driver.hints.send(`commands/${node}`);
  }

  /** One sender's ids sort in the order of sending. */
  #nextId(): string {
    return `${(++this.#count).toString(36).padStart(11, "0")}.${this.#node}`;
  }
}

function unanswered(reason: "NODE_GONE" | "NO_REPLY"): WaybillError {
  const message = "The node that has this work did not reply. Try again shortly.";
  return new WaybillError("STORE_UNAVAILABLE", message, { reason, retryAfter: 1 });
}
