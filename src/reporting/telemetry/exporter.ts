import { messageOf } from "../../../protocol/errors.ts";
import { USER_AGENT } from "../../../protocol/product.ts";
import { backoff, jitter, sleepUnlessAborted, timerDelay } from "../../../protocol/timers.ts";
import type { Collector } from "../../config/sections/telemetry.ts";
import type { Http } from "../../io/http.ts";
import type { Log } from "../../io/log.ts";
import { exportRequest, type Span } from "./otlp.ts";

const BATCH = { spans: 512, waitMs: 1000 };
const MAX_QUEUED = 8192;
const RETRY = { statuses: [429, 502, 503, 504], attempts: 4, waitMs: { least: 1000, most: 30_000 } };
const LAST_FLUSH_MS = 2000;

export interface ExporterOptions {
  collector(): Collector | undefined;
  http: Http;
  count(result: "exported" | "dropped", spans: number): void;
  log: Log;
}

/** Why a batch was not accepted. With `retryAfter`, in milliseconds, it may be retried. */
interface ExportFailure {
  problem: string;
  retryAfter?: number;
}

/** Sends spans by OTLP/HTTP, one batch at a time. It never blocks a call: spans it can't keep up with are dropped. */
export class Exporter {
  readonly #options: ExporterOptions;
  readonly #queue: Span[] = [];
  /** Aborts the wait between retries. */
  readonly #closing = new AbortController();
  #request: AbortController | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #sending: Promise<void> | undefined;
  #isFailing = false;

  constructor(options: ExporterOptions) {
    this.#options = options;
  }

  add(span: Span): void {
    if (this.#queue.length >= MAX_QUEUED || this.#closing.signal.aborted) this.#options.count("dropped", 1);
    else if (this.#queue.push(span) === BATCH.spans) this.#schedule(0);
    else if (this.#timer === undefined) this.#schedule(BATCH.waitMs);
  }

  /** Tries once to send the remaining spans. */
  async close(): Promise<void> {
    this.#closing.abort();
    clearTimeout(this.#timer);
    const limit = setTimeout(() => {
      this.#queue.length = 0;
      this.#request?.abort();
    }, LAST_FLUSH_MS);
    await this.#sending;
    while (this.#queue.length > 0) await this.#sendBatch();
    clearTimeout(limit);
  }

  #schedule(delay: number): void {
    if (this.#sending || this.#closing.signal.aborted) return;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(async () => {
      this.#sending = this.#sendBatch();
      await this.#sending;
      this.#sending = this.#timer = undefined;
      if (this.#queue.length > 0) this.#schedule(this.#queue.length >= BATCH.spans ? 0 : BATCH.waitMs);
    }, delay);
  }

  async #sendBatch(): Promise<void> {
    const { count, log } = this.#options;
    const spans = this.#queue.splice(0, BATCH.spans);
    const collector = this.#options.collector();
    if (!collector) return count("dropped", spans.length);
    const body = exportRequest(collector.resource, spans);
    const { signal } = this.#closing;

    let failure = await this.#post(collector, body);
    for (let retry = 1; retry < RETRY.attempts && failure?.retryAfter !== undefined && !signal.aborted; retry++) {
      const wait = Math.max(failure.retryAfter, jitter(backoff(retry - 1, RETRY.waitMs)));
      await sleepUnlessAborted(Math.min(wait, RETRY.waitMs.most), signal);
      failure = await this.#post(collector, body);
    }
    count(failure ? "dropped" : "exported", spans.length);
    if (failure && !this.#isFailing) {
      log("warn", `Spans are dropped, since ${collector.url.origin} ${failure.problem}. Check telemetry.endpoint.`);
    } else if (!failure && this.#isFailing) log("info", "Spans are exported again.");
    this.#isFailing = failure !== undefined;
  }

  async #post({ url, headers: given, timeout }: Collector, body: string): Promise<ExportFailure | undefined> {
    const request = new AbortController();
    this.#request = request;
    const limit = setTimeout(() => request.abort(), timerDelay(timeout));
    const headers = { "user-agent": USER_AGENT, ...given, "content-type": "application/json" };
    try {
      const response = await this.#options.http({ url, method: "POST", headers, body, signal: request.signal });
      response.discard();
      const { status } = response;
      if (status < 300) return undefined;
      const retryAfter = (Number(response.header("retry-after")) || 0) * 1000;
      return {
        problem: `answers HTTP ${status}`,
        retryAfter: RETRY.statuses.includes(status) ? retryAfter : undefined,
      };
    } catch (error) {
      const problem = request.signal.aborted ? "gives no answer in time" : `is out of reach: ${messageOf(error)}`;
      return { problem, retryAfter: 0 };
    } finally {
      clearTimeout(limit);
    }
  }
}
