import { WaybillError } from "../../protocol/errors.ts";
import type { JsonObject } from "../../protocol/json.ts";
import { timerDelay } from "../../protocol/timers.ts";
import type { AgentSetup, Call } from "../../src/agents/agent.ts";
import type { Behalf } from "../../src/auth/upstream/tokens.ts";
import { Connection } from "./connection.ts";
import type { RequestOptions } from "./session.ts";
import type { Transport } from "./wires/wire.ts";

interface CallerConnection {
  connection: Connection;
  /** With the caller's latest token, for what belongs to no one request: handshakes, standing streams and goodbyes. */
  owner: Behalf;
  /** Resolves once the connection that had the seat before is gone. */
  vacated: Promise<void> | undefined;
  users: number;
  reaper?: ReturnType<typeof setTimeout>;
}

/** All connections to one server. Callers share the one that discovers it, unless it would mix their state. */
export class Connections {
  readonly common: Connection;
  readonly #setup: AgentSetup;
  readonly #transport: Transport;
  /** By caller, the longest idle first. */
  readonly #seats = new Map<string, CallerConnection>();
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

  /** Works with a caller's connection, which is neither evicted nor reaped meanwhile. */
  async use<T>({ caller, token, signal }: Call, work: (connection: Connection) => Promise<T>): Promise<T> {
    // With exchanged tokens even a stateless server gets a connection for each caller, whose streams are its own.
    if (!this.#seats.has(caller) && this.#setup.config.auth?.grant !== "exchange") {
      const { wire } = this.common.current ?? (await this.common.session(signal));
      if (!wire.isStateful && this.#setup.config.isolation !== "caller") return await work(this.common);
    }
    const seat = this.#seats.get(caller) ?? this.#seat(caller);
    seat.owner.token = token ?? seat.owner.token;
    seat.users++;
    clearTimeout(seat.reaper);
    try {
      await seat.vacated;
      return await work(seat.connection);
    } finally {
      seat.users--;
      if (isIdle(seat) && this.#seats.delete(caller)) {
        this.#seats.set(caller, seat);
        seat.reaper = setTimeout(() => void this.#vacate(caller), timerDelay(this.#setup.limits.sessionIdle));
      }
    }
  }

  async close(): Promise<void> {
    for (const caller of [...this.#seats.keys()]) void this.#vacate(caller);
    await Promise.all([this.common.close(), ...this.#leaving]);
  }

  #seat(caller: string): CallerConnection {
    const setup = this.#setup;
    const { sessions } = setup.limits;
    let vacated: Promise<void> | undefined;
    if (this.#seats.size >= sessions) {
      const [longestIdle] = [...this.#seats].find(([, seat]) => isIdle(seat)) ?? [];
      if (longestIdle === undefined) {
        const message = `${setup.name} is busy with ${sessions} callers (limits.sessions). Try again shortly.`;
        throw new WaybillError("LIMIT_REACHED", message, { retryAfter: 1 });
      }
      vacated = this.#vacate(longestIdle);
    }
    const owner = { caller };
    const connection = new Connection({ setup, transport: this.#transport, owner, like: () => this.common.current });
    const seat = { connection, owner, vacated, users: 0 };
    this.#seats.set(caller, seat);
    return seat;
  }

  async #vacate(caller: string): Promise<void> {
    const seat = this.#seats.get(caller);
    if (!seat) return;
    this.#seats.delete(caller);
    clearTimeout(seat.reaper);
    const leaving = seat.connection.close();
    this.#leaving.add(leaving);
    await leaving;
    this.#leaving.delete(leaving);
  }
}

function isIdle({ users, connection }: CallerConnection): boolean {
  return users === 0 && connection.subscriptions.isEmpty;
}
