import { timerDelay } from "../../../protocol/timers.ts";
import { Backlog } from "../../io/backlog.ts";
import { Channel } from "../../io/channel.ts";
import type { Hold } from "../../io/memory/hold.ts";
import { eventStream } from "../http/event-stream.ts";
import { onHangUp } from "../http/request-context.ts";
import type { McpRequest } from "./services.ts";

/** How many messages a client may fall behind before it misses notifications. */
const MAX_BACKLOG = 4096;

/** The reply to one POST. It is plain JSON, and becomes a stream if a message precedes the result or that is slow. */
export class McpReply {
  readonly response: Promise<Response>;
  /** Whether the client accepts a stream. If not, it gets only the result. */
  readonly streams: boolean;
  readonly #backlog = new Backlog(MAX_BACKLOG);
  readonly #hold: Hold;
  readonly #keepAlive: number;
  readonly #timer: ReturnType<typeof setTimeout> | undefined;
  /** How much of the backlog the hold counts. */
  #counted = 0;
  #respond: (response: Response) => void = () => {};
  #events: Channel<unknown> | undefined;
  #state: "open" | "left" | "ended" = "open";
  #onLeave: (() => void) | undefined;

  constructor(request: McpRequest) {
    const { c, services, hold } = request;
    this.#hold = hold;
    this.response = new Promise((resolve) => (this.#respond = resolve));
    this.streams = c.req.header("accept")?.includes("text/event-stream") ?? false;
    this.#keepAlive = services.settings().config.limits.keepAlive;
    this.#timer = this.streams ? setTimeout(() => this.#stream(), timerDelay(this.#keepAlive)) : undefined;
    onHangUp(request, this.#leave);
  }

  get hasLeft(): boolean {
    return this.#state === "left";
  }

  /** Calls the listener if the client disconnects before the end, or at once if it already has. */
  onLeave(listener: () => void): void {
    if (this.hasLeft) listener();
    else this.#onLeave = listener;
  }

  send(message: unknown): void {
    if (this.streams && this.#state === "open") this.#stream().push(message);
  }

  /** Sends a message that is dropped if the client is too far behind. */
  notify(message: object): void {
    if (this.#events && !this.#backlog.admits(this.#events, [message])) return;
    if (!this.#hold.tryReserve(this.#backlog.size - this.#counted, "request")) return;
    this.#counted = this.#backlog.size;
    this.send(message);
  }

  /** Ends the reply: with `messages` if it is a stream, and otherwise with the response that `plain` builds. */
  end(messages: unknown[], plain: () => Response): void {
    clearTimeout(this.#timer);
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
      this.#respond(eventStream(this.#events, { keepAlive: this.#keepAlive, onLeave: this.#leave }));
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
