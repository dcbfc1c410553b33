import { WaybillError } from "../../../protocol/errors.ts";
import type { JsonObject } from "../../../protocol/json.ts";
import { unlessAborted } from "../../../protocol/timers.ts";
import { InFlight } from "../../../src/io/in-flight.ts";
import { messagesIn, type RpcCall } from "./wire.ts";

/** How much of each end of an unreadable message is needed to find its id. */
export const EDGE_LENGTH = 128;

// Only a member before or after all the others is surely the envelope's, and not the result's.
const VERSION = String.raw`"jsonrpc"\s*:\s*"2\.0"\s*`;
const ID = String.raw`"id"\s*:\s*"?(\d+)"?\s*`;
const ID_FIRST = new RegExp(String.raw`^\s*\{\s*(?:${VERSION},\s*)?${ID},`);
const ID_LAST = new RegExp(String.raw`,\s*${ID}(?:,\s*${VERSION})?\}\s*$`);
const METHOD_FIRST = new RegExp(String.raw`^\s*\{\s*(?:(?:${VERSION}|"id"\s*:[^,]*),\s*)*"(?:method|params)"`);

/** Matches responses to requests where one channel carries them all. */
export class Duplex {
  readonly #pending = new InFlight<string, { resolve(reply: JsonObject): void; reject(error: unknown): void }>();
  readonly #ending = new AbortController();
  readonly #onMessage: (message: JsonObject) => void;

  constructor(onMessage: (message: JsonObject) => void) {
    this.#onMessage = onMessage;
  }

  get ended(): AbortSignal {
    return this.#ending.signal;
  }

  async request({ id }: RpcCall, signal: AbortSignal, send: () => Promise<void>): Promise<JsonObject> {
    signal.throwIfAborted();
    this.assertOpen();
    const reply = new Promise<JsonObject>((resolve, reject) => {
      this.#pending.set(String(id), { resolve, reject });
      send().catch(reject);
    });
    return unlessAborted(reply, signal).finally(() => this.#pending.delete(String(id)));
  }

  assertOpen(): void {
    if (this.ended.aborted) throw new WaybillError("AGENT_UNREACHABLE", this.ended.reason.message);
  }

  /** Handles a message from the server, or a batch of them. */
  receive(received: unknown): void {
    for (const message of messagesIn(received)) {
      if (typeof message.method === "string") this.#onMessage(message);
      else this.#pending.get(String(message.id))?.resolve(message);
    }
  }

  /** Fails the request that an unreadable message answers, or every one if its ends don't tell which. */
  refuse({ head, tail }: { head: string; tail: string }, error: unknown): void {
    if (!head.trimStart().startsWith("{") || METHOD_FIRST.test(head)) return;
    const id = (ID_FIRST.exec(head) ?? ID_LAST.exec(tail))?.[1];
    for (const request of id ? [this.#pending.get(id)] : this.#pending.values()) request?.reject(error);
  }

  end(error: WaybillError): void {
    this.#ending.abort(error);
    for (const { reject } of this.#pending.values()) reject(this.ended.reason);
  }
}
