import { utf8 } from "../../../protocol/encoding.ts";
import { timerDelay } from "../../../protocol/timers.ts";

export interface EventStreamOptions<T> {
  /** Milliseconds between comments, without which proxies drop a silent stream. */
  keepAlive: number;
  /** The request's signal. An unread response is never canceled, and on Workers not until its next write. */
  signal: AbortSignal;
  /** Called once if the client disconnects before the events end. It must make them end. */
  onLeave(): void;
  /** The SSE type of an event, where it has one. */
  typeOf?(value: T): string | undefined;
  /** The id that a reader sends back as `Last-Event-ID`. */
  idOf?(value: T): string;
  headers?: Record<string, string>;
}

/** A client that reads nothing for this long is gone. Workerd may drop one without an abort or a cancel. */
const STALL_MS = 120_000;

const COMMENT = ": keep-alive\n\n";

/** Controls a stream that is being served. */
export interface OpenStream {
  /** Ends the stream after what it has sent so far, as if its client had disconnected. */
  cut(): void;
  /** Called when the stream ends, for whatever reason. */
  onEnd?: () => void;
}

const openStreams = new WeakMap<Response, OpenStream>();

/** Returns undefined unless `eventStream` made the response and it is still open. */
export function openStreamOf(response: Response): OpenStream | undefined {
  return openStreams.get(response);
}

/** An SSE response with one event per JSON value. The next value is pulled only when the client is ready for it. */
export function eventStream<T>(
  events: AsyncIterable<T>,
  { keepAlive, signal, onLeave, typeOf, idOf, headers }: EventStreamOptions<T>,
): Response {
  const iterator = events[Symbol.asyncIterator]();
  let timer: ReturnType<typeof setInterval> | undefined;
  let stalled = 0;
  let isOver = false;
  let isCanceled = false;
  const stream: OpenStream = { cut() {} };
  const end = () => {
    isOver = true;
    openStreams.delete(response);
    stream.onEnd?.();
    clearInterval(timer);
    signal.removeEventListener("abort", leave);
  };
  const leave = () => {
    if (isOver) return;
    end();
    onLeave();
    iterator.return?.().catch(() => {});
  };
  const body = new ReadableStream<Uint8Array>({
    start(controller) {
      stream.cut = () => {
        isCanceled = true;
        leave();
        controller.close();
      };
      timer = setInterval(() => {
        stalled = controller.desiredSize === 1 ? 0 : stalled + keepAlive;
        if (stalled === 0) controller.enqueue(utf8(COMMENT));
        else if (stalled > Math.max(STALL_MS, keepAlive)) leave();
      }, timerDelay(keepAlive));
    },
    async pull(controller) {
      stalled = 0;
      const { done, value } = await iterator.next().catch((error: unknown) => {
        end();
        throw error;
      });
      if (isCanceled) return;
      if (!done) return controller.enqueue(frame(value, typeOf?.(value), idOf?.(value)));
      end();
      controller.close();
    },
    cancel() {
      isCanceled = true;
      leave();
    },
  });
  const response = new Response(body, {
    headers: {
      "content-type": "text/event-stream",
      "cache-control": "no-cache",
      "x-accel-buffering": "no",
      ...headers,
    },
  });
  openStreams.set(response, stream);
  if (signal.aborted) leave();
  else signal.addEventListener("abort", leave);
  return response;
}

function frame(value: unknown, type: string | undefined, id: string | undefined): Uint8Array {
  return utf8(`${id ? `id: ${id}\n` : ""}${type ? `event: ${type}\n` : ""}data: ${JSON.stringify(value)}\n\n`);
}
