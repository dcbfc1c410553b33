import { messageOf, WaybillError } from "../../../protocol/errors.ts";
import type { Command, Heartbeat, JoinOptions } from "../../../src/io/cluster.ts";
import type { TaskCluster } from "../../../src/tasks/cluster/shared-tasks.ts";
import { type Driver, type Query, queryOn } from "../driver.ts";
import { Commands } from "./commands.ts";
import { NOW } from "./rows.ts";
import { SqlSharedTasks } from "./shared-tasks.ts";

const BEATS_PER_LEASE = 10;
const MAX_PAUSE_MS = 30_000;
const BEAT = `WITH beat AS (
    INSERT INTO nodes (id, expires_at) VALUES (?, ${NOW} + ?) ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at)
  SELECT id, expires_at < ${NOW} AS expired FROM nodes WHERE id <> ?`;

/** Nodes on one PostgreSQL database. A node is alive for as long as it has a row. */
export class SqlCluster implements TaskCluster {
  readonly node = crypto.randomUUID();
  nodes: readonly string[] = [this.node];
  readonly tasks: SqlSharedTasks;
  readonly #driver: Driver;
  readonly #query: Query;
  readonly #commands: Commands;
  readonly #listeners = new Set<(beat: Heartbeat) => void>();
  #joining: JoinOptions | undefined;
  #stop: (() => void) | undefined;
  #beating: Promise<void> | undefined;
  /** When the last successful heartbeat was sent, and since when none has been missed. */
  #beatAt = -Infinity;
  #steadySince = Infinity;
  #hasFailed = false;

  constructor(driver: Driver) {
    this.#driver = driver;
    this.#query = queryOn(driver);
    this.tasks = new SqlSharedTasks(driver, this.node);
    this.#commands = new Commands(driver, this.node, () => this.#joined());
  }

  get holdsLease(): boolean {
    return this.#silence < 0.9;
  }

  get isConnected(): boolean {
    return !this.#hasFailed && this.#silence < 0.5;
  }

  async join(joining: JoinOptions): Promise<void> {
    this.#joining = joining;
    await this.#beat();
    const timer = setInterval(() => this.#pulse(), Math.min(joining.lease / BEATS_PER_LEASE, MAX_PAUSE_MS));
    const unsubscribe = [
      this.onHint(`commands/${this.node}`, () => this.#commands.read()),
      this.onHint("nodes", () => this.#pulse()),
    ];
    this.#stop = () => {
      clearInterval(timer);
      for (const stop of unsubscribe) stop();
    };
    this.hint("nodes");
  }

  async leave(): Promise<void> {
    if (!this.#stop) return;
    this.#stop();
    this.#stop = undefined;
    await this.#beating;
    for (const node of this.#commands.awaited) this.#commands.abandon(node);
    // If the store is unreachable, the lease expires instead.
    await this.#query("DELETE FROM nodes WHERE id = ?", this.node).catch(() => {});
    this.hint("nodes");
  }

  async isAlive(node: string): Promise<boolean> {
    return this.nodes.includes(node) || (await this.#query("SELECT 1 FROM nodes WHERE id = ?", node)).length > 0;
  }

  onBeat(listener: (beat: Heartbeat) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  handle<Body, Reply>({ name }: Command<Body, Reply>, handler: (body: Body, from: string) => unknown): void {
    this.#commands.handle(name, handler);
  }

  ask<Body, Reply>(node: string, command: Command<Body, Reply>, body: Body): Promise<Reply> {
    return this.#commands.ask(node, command, body);
  }

  hint(topic: string): void {
    this.#driver.hints.send(topic);
  }

  onHint(topic: string, listener: () => void): () => void {
    return this.#driver.hints.on(topic, listener);
  }

  /** How long ago the latest heartbeat was, in leases. */
  get #silence(): number {
    return (performance.now() - this.#beatAt) / (this.#joining?.lease ?? 1);
  }

  #pulse(): void {
    this.#beating ??= this.#beat()
      .catch((error) => {
        if (!this.#hasFailed)
          this.#joined().log("error", `New tasks are refused until the store is back. ${messageOf(error)}`);
        this.#hasFailed = true;
      })
      .finally(() => (this.#beating = undefined));
  }

  async #beat(): Promise<void> {
    const { lease, log } = this.#joined();
    const sentAt = performance.now();
    const awaited = this.#commands.awaited;
    const others = await this.#query<{ id: string; expired: boolean }>(BEAT, this.node, lease, this.node);
    // Whatever kept this node from the store may have kept the others, so they get a whole lease to come back.
    if (this.#silence > 0.5) this.#steadySince = performance.now();
    const mayExpel = performance.now() - this.#steadySince >= lease;
    const expelled = mayExpel && others.some(({ expired }) => expired) ? await this.#expel() : [];

    const before = this.nodes;
    const hadLapsed = !this.holdsLease && this.#beatAt > -Infinity;
    this.nodes = [this.node, ...others.map(({ id }) => id).filter((id) => !expelled.includes(id))].sort();
    this.#beatAt = sentAt;
    if (this.#hasFailed) log("info", "The store is back.");
    this.#hasFailed = false;
    const isGone = (node: string) => !this.nodes.includes(node);
    for (const listener of this.#listeners) listener({ gone: before.filter(isGone), hadLapsed });
    // Read first, since a node that is gone may have left its last replies in the store.
    void this.#commands.read().then(() => {
      for (const node of awaited.filter(isGone)) this.#commands.abandon(node);
    });
  }

  async #expel(): Promise<string[]> {
    const rows = await this.#query<{ id: string }>(`DELETE FROM nodes WHERE expires_at < ${NOW} RETURNING id`);
    await this.#query("DELETE FROM commands WHERE node NOT IN (SELECT id FROM nodes)");
    for (const { id } of rows)
      this.#joined().log("warn", "A node has fallen silent, and its tasks are taken over.", { node: id });
    this.hint("nodes");
    return rows.map(({ id }) => id);
  }

  #joined(): JoinOptions {
    if (this.#joining) return this.#joining;
    throw new WaybillError("INTERNAL", "This process has not joined the other nodes.");
  }
}
