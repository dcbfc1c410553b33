import { isObject } from "../json.ts";
import { backoff, jitter, rest } from "../timers.ts";

const BACKOFF_MS = { least: 100, most: 5000 };
/** Longer than a claim waits. A connection that is silent for this long is dead. */
const SILENCE_MS = 60_000;

/** The gateway said no, and would say so again. */
export class RequestRefusal extends Error {
  override readonly name = "Refusal";
  readonly code: unknown;

  constructor(status: number, problem: unknown) {
    const { code, detail = `The gateway answered ${status}.` } = isObject(problem) ? problem : {};
    super(String(detail));
    this.code = code;
  }
}

export interface InboxConnectionOptions {
  fetch: typeof fetch;
  /** Hears of each failure that is tried again. */
  onError(error: unknown): void;
}

export type Send = (url: string, init: RequestInit & { signal: AbortSignal }) => Promise<string>;

/** Gives the body of a successful response. It tries until there is one, a `Refusal`, or the signal aborts. */
export function connect({ fetch, onError }: InboxConnectionOptions): Send {
  return async (url, { signal, ...init }) => {
    for (let failures = 0; ; failures++) {
      signal.throwIfAborted();
      // `AbortSignal.any` would leave a trace of each request on a signal that lives as long as the worker.
      const attempt = new AbortController();
      const stop = () => attempt.abort();
      const timer = setTimeout(stop, SILENCE_MS);
      signal.addEventListener("abort", stop);
      let least = 0;
      try {
        const response = await fetch(url, { ...init, signal: attempt.signal });
        if (response.ok) return await response.text();
        const { status, headers } = response;
        const refusal = new RequestRefusal(status, await response.json().catch(() => undefined));
        if (status < 500 && status !== 408 && status !== 429) throw refusal;
        least = Number(headers.get("retry-after")) * 1000 || 0;
        onError(refusal);
      } catch (error) {
        signal.throwIfAborted();
        if (error instanceof RequestRefusal) throw error;
        onError(error);
      } finally {
        clearTimeout(timer);
        signal.removeEventListener("abort", stop);
      }
      await rest(Math.max(least, jitter(backoff(failures, BACKOFF_MS))), signal);
    }
  };
}
