import { timerDelay } from "../../../protocol/timers.ts";
import { Backlog } from "../../io/backlog.ts";
import { Channel } from "../../io/channel.ts";
import { eventStream } from "../http/event-stream.ts";
import type { McpRequest } from "./services.ts";

/** How many messages a client may fall behind before it misses notifications. */
const MOST_BACKLOG = 4096;

/** The reply to one POST. It is plain JSON, unless there is something to send before the end, or the end is slow. */
export class McpReply {
  readonly response: Promise<Response>;
  /** Whether the client takes a stream. If not, it gets nothing but the end. */
  readonly streams: boolean;
  readonly #backlog = new Backlog(MOST_BACKLOG);
  readonly #keepAlive: number;
  readonly #signal: AbortSignal;
  readonly #timer: ReturnType<typeof setTimeout> | undefined;
  #respond: (response: Response) => void = () => {};
  #events: Channel<unknown> | undefined;
  #state: "open" | "left" | "ended" = "open";
  #onLeave: (() => void) | undefined;

  constructor({ c: { req }, services }: McpRequest) {
    this.response = new Promise((resolve) => (this.#respond = resolve));
    this.streams = req.header("accept")?.includes("text/event-stream") ?? false;
    this.#keepAlive = services.settings().config.limits.keepAlive;
    this.#timer = this.streams ? setTimeout(() => this.#stream(), timerDelay(this.#keepAlive)) : undefined;
    this.#signal = req.raw.signal;
    if (this.#signal.aborted) this.#leave();
    else this.#signal.addEventListener("abort", this.#leave);
  }

  get hasLeft(): boolean {
    return this.#state === "left";
  }

  /** Hears of the client going before the end, even if it has gone already. */
  onLeave(listener: () => void): void {
    if (this.hasLeft) listener();
    else this.#onLeave = listener;
  }

  send(message: unknown): void {
    if (this.streams && this.#state === "open") this.#stream().push(message);
  }

  /** Sends what a slow reader can do without. */
  notify(message: object): void {
    if (!this.#events || this.#backlog.admits(this.#events, [message])) this.send(message);
  }

  /** Ends with the last messages: on the stream if there is one, and else as `plain` spells them. */
  end(messages: unknown[], plain: () => Response): void {
    clearTimeout(this.#timer);
    this.#signal.removeEventListener("abort", this.#leave);
    if (this.#state === "open") this.#state = "ended";
    if (!this.#events && (messages.length > 0 || !this.streams)) this.#respond(plain());
    else {
      const events = this.#stream();
      for (const message of messages) events.push(message);
      events.end();
    }
  }

  #stream(): Channel<unknown> {
    if (!this.#events) {
      this.#events = new Channel();
      this.#respond(
        eventStream(this.#events, { keepAlive: this.#keepAlive, signal: this.#signal, onLeave: this.#leave }),
      );
    }
    return this.#events;
  }

  readonly #leave = (): void => {
    if (this.#state !== "open") return;
    this.#state = "left";
    clearTimeout(this.#timer);
    this.#events?.end();
    this.#onLeave?.();
  };
}
