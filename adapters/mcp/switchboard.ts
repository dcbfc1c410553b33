import { isObject, type JsonObject } from "../../protocol/json.ts";
import type { InputRequest } from "../../protocol/mcp/forms.ts";
import { InFlight } from "../../src/io/in-flight.ts";

/** How long a request that we gave up on may still speak. A server never confirms that it has stopped. */
const ECHO_MS = 30_000;

/** Whoever waits for one request. */
export interface RequestListener {
  /** Whether a question of its request is still unanswered. */
  readonly isAsking: boolean;
  /** Takes progress or a log message. */
  hear(method: string, params: JsonObject): void;
  /** Takes a legacy server's question, or gives false to refuse it. */
  ask(request: InputRequest, respond: (result: JsonObject) => void): boolean;
}

interface OpenRequest {
  caller: string;
  listener: RequestListener | undefined;
}

/** Tells whose request a server's message is about, where the wire doesn't. In doubt it is nobody's. */
export class Switchboard {
  readonly #lines = new InFlight<string, OpenRequest>();
  /** Until when each caller's abandoned requests count as running. */
  readonly #echoes = new Map<string, number>();

  connect(id: number, line: OpenRequest): void {
    this.#lines.set(String(id), line);
  }

  disconnect(id: number, { abandoned }: { abandoned: boolean }): void {
    const line = this.#lines.get(String(id));
    this.#lines.delete(String(id));
    if (!line || !abandoned) return;
    this.#forgetEchoes();
    this.#echoes.set(line.caller, Date.now() + ECHO_MS);
  }

  /** A request's id is also its progress token. */
  listenerFor({ method, params }: JsonObject): RequestListener | undefined {
    if (method === "notifications/progress") {
      return isObject(params) ? this.#lines.get(String(params.progressToken))?.listener : undefined;
    }
    this.#forgetEchoes();
    const lines = [...this.#lines.values()];
    if (new Set([...lines.map(({ caller }) => caller), ...this.#echoes.keys()]).size !== 1) return undefined;
    // Among one caller's calls, the latest is the likeliest: tools ask as they begin.
    const listeners = lines.flatMap(({ listener }) => listener ?? []).reverse();
    return listeners.find(({ isAsking }) => !isAsking) ?? listeners[0];
  }

  #forgetEchoes(): void {
    for (const [caller, until] of this.#echoes) if (until <= Date.now()) this.#echoes.delete(caller);
  }
}
