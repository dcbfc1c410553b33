import { WaybillError } from "../../protocol/errors.ts";
import type { JsonObject } from "../../protocol/json.ts";
import { timerDelay } from "../../protocol/timers.ts";
import type { AgentSetup, Call } from "../../src/agents/agent.ts";
import type { OnBehalfOf } from "../../src/auth/upstream/tokens.ts";
import { Connection } from "./connection.ts";
import type { RequestOptions } from "./session.ts";
import type { Transport } from "./wires/wire.ts";

interface CallerConnection {
  connection: Connection;
  /** Has the caller's latest token, for handshakes, standing streams and ending the session. */
  owner: OnBehalfOf;
  /** Resolves once the connection that was evicted for this one is closed. */
  evicted: Promise<void> | undefined;
  users: number;
  idleTimer?: ReturnType<typeof setTimeout>;
}

/** All connections to one server. Callers share the one that discovers it, unless it would mix their state. */
export class Connections {
  readonly common: Connection;
  readonly #setup: AgentSetup;
  readonly #transport: Transport;
  /** By caller, the longest idle first. */
  readonly #byCaller = new Map<string, CallerConnection>();
  readonly #leaving = new Set<Promise<void>>();

  constructor(transport: Transport, setup: AgentSetup) {
    this.#setup = setup;
    this.#transport = transport;
    this.common = new Connection({ setup, transport });
  }

  request(method: string, params: JsonObject, options: RequestOptions & Call): Promise<JsonObject> {
    return this.use(options, (connection) =>
      connection.use(options.signal, (session) => session.request(method, params, options)),
    );
  }

  /** Runs `work` on a caller's connection, which is neither evicted nor closed for idleness meanwhile. */
  async use<T>({ caller, token, signal }: Call, work: (connection: Connection) => Promise<T>): Promise<T> {
    // With exchanged tokens even a stateless server gets a connection for each caller, whose streams are its own.
    if (!this.#byCaller.has(caller) && this.#setup.config.auth?.grant !== "exchange") {
      const { wire } = this.common.current ?? (await this.common.session(signal));
      if (!wire.isStateful && this.#setup.config.isolation !== "caller") return await work(this.common);
    }
    const entry = this.#byCaller.get(caller) ?? this.#add(caller);
    entry.owner.token = token ?? entry.owner.token;
    entry.users++;
    clearTimeout(entry.idleTimer);
    try {
      await entry.evicted;
      return await work(entry.connection);
    } finally {
      entry.users--;
      if (isIdle(entry) && this.#byCaller.delete(caller)) {
        this.#byCaller.set(caller, entry);
        entry.idleTimer = setTimeout(() => void this.#evict(caller), timerDelay(this.#setup.limits.sessionIdle));
      }
    }
  }

  async close(): Promise<void> {
    for (const caller of [...this.#byCaller.keys()]) void this.#evict(caller);
    await Promise.all([this.common.close(), ...this.#leaving]);
  }

  #add(caller: string): CallerConnection {
    const setup = this.#setup;
    const { sessions } = setup.limits;
    let evicted: Promise<void> | undefined;
    if (this.#byCaller.size >= sessions) {
      const [longestIdle] = [...this.#byCaller].find(([, entry]) => isIdle(entry)) ?? [];
      if (longestIdle === undefined) {
        const message = `${setup.name} is busy with ${sessions} callers (limits.sessions). Try again shortly.`;
        throw new WaybillError("LIMIT_REACHED", message, { retryAfter: 1 });
      }
      evicted = this.#evict(longestIdle);
    }
    const owner = { caller };
    const connection = new Connection({ setup, transport: this.#transport, owner, sibling: () => this.common.current });
    const entry = { connection, owner, evicted, users: 0 };
    this.#byCaller.set(caller, entry);
    return entry;
  }

  async #evict(caller: string): Promise<void> {
    const entry = this.#byCaller.get(caller);
    if (!entry) return;
    this.#byCaller.delete(caller);
    clearTimeout(entry.idleTimer);
    const leaving = entry.connection.close();
    this.#leaving.add(leaving);
    await leaving;
    this.#leaving.delete(leaving);
  }
}

function isIdle({ users, connection }: CallerConnection): boolean {
  return users === 0 && connection.subscriptions.isEmpty;
}
