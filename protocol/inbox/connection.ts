import { isObject } from "../json.ts";
import { backoff, jitter, sleepUnlessAborted } from "../timers.ts";

const BACKOFF_MS = { least: 100, most: 5000 };
/** Longer than a claim's long poll, so a connection that is silent for this long is dead. */
const REQUEST_TIMEOUT_MS = 60_000;

/** An error response from the gateway. It is thrown only if a retry would get the same answer. */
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
  /** Called for each failure that is retried. */
  onError(error: unknown): void;
}

export type Send = (url: string, init: RequestInit & { signal: AbortSignal }) => Promise<string>;

/** Returns a function that retries until it gets a successful response's body, a `RequestRefusal`, or an abort. */
export function connect({ fetch, onError }: InboxConnectionOptions): Send {
  return async (url, { signal, ...init }) => {
    for (let failures = 0; ; failures++) {
      signal.throwIfAborted();
      // `AbortSignal.any` would leak memory for each request, since `signal` lives as long as the worker.
      const attempt = new AbortController();
      const stop = () => attempt.abort();
      const timer = setTimeout(stop, REQUEST_TIMEOUT_MS);
      signal.addEventListener("abort", stop);
      let retryAfterMs = 0;
      try {
        const response = await fetch(url, { ...init, signal: attempt.signal });
        if (response.ok) return await response.text();
        const { status, headers } = response;
        const refusal = new RequestRefusal(status, await response.json().catch(() => undefined));
        if (status < 500 && status !== 408 && status !== 429) throw refusal;
        retryAfterMs = Number(headers.get("retry-after")) * 1000 || 0;
        onError(refusal);
      } catch (error) {
        signal.throwIfAborted();
        if (error instanceof RequestRefusal) throw error;
        onError(error);
      } finally {
        clearTimeout(timer);
        signal.removeEventListener("abort", stop);
      }
      await sleepUnlessAborted(Math.max(retryAfterMs, jitter(backoff(failures, BACKOFF_MS))), signal);
    }
  };
}
