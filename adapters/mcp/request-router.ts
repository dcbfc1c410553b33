import { isObject, type JsonObject } from "../../protocol/json.ts";
import type { InputRequest } from "../../protocol/mcp/forms.ts";
import { InFlight } from "../../src/io/in-flight.ts";

/** How long an abandoned request may still cause messages. A server never confirms that it has stopped. */
const ABANDONED_MS = 30_000;

/** Receives the messages that a server sends about one request. */
export interface RequestListener {
  /** Whether a question of its request is still unanswered. */
  readonly isAsking: boolean;
  /** Receives progress or a log message. */
  onNotification(method: string, params: JsonObject): void;
  /** Receives a legacy server's question. Returns false to refuse it. */
  ask(request: InputRequest, respond: (result: JsonObject) => void): boolean;
}

interface OpenRequest {
  caller: string;
  listener: RequestListener | undefined;
}

/** Finds the request that a server's message is about, where the wire doesn't say. In doubt it finds none. */
export class RequestRouter {
  readonly #requests = new InFlight<string, OpenRequest>();
  /** Until when each caller's abandoned requests count as running. */
  readonly #abandonedUntil = new Map<string, number>();

  connect(id: number, request: OpenRequest): void {
    this.#requests.set(String(id), request);
  }

  disconnect(id: number, { abandoned }: { abandoned: boolean }): void {
    const request = this.#requests.get(String(id));
    this.#requests.delete(String(id));
    if (!request || !abandoned) return;
    this.#forgetAbandoned();
    this.#abandonedUntil.set(request.caller, Date.now() + ABANDONED_MS);
  }

  /** A request's id is also its progress token. */
  listenerFor({ method, params }: JsonObject): RequestListener | undefined {
    if (method === "notifications/progress") {
      return isObject(params) ? this.#requests.get(String(params.progressToken))?.listener : undefined;
    }
    this.#forgetAbandoned();
    const requests = [...this.#requests.values()];
    if (new Set([...requests.map(({ caller }) => caller), ...this.#abandonedUntil.keys()]).size !== 1) return undefined;
    // Among one caller's calls, the latest is the likeliest: tools ask as they begin.
    const listeners = requests.flatMap(({ listener }) => listener ?? []).reverse();
    return listeners.find(({ isAsking }) => !isAsking) ?? listeners[0];
  }

  #forgetAbandoned(): void {
    for (const [caller, until] of this.#abandonedUntil) if (until <= Date.now()) this.#abandonedUntil.delete(caller);
  }
}
