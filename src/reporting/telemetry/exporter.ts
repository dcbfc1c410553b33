import { messageOf } from "../../../protocol/errors.ts";
import { USER_AGENT } from "../../../protocol/product.ts";
import { backoff, jitter, sleepUnlessAborted, timerDelay } from "../../../protocol/timers.ts";
import type { Collector } from "../../config/sections/telemetry.ts";
import { atMost, readBody } from "../../io/body.ts";
import type { Http } from "../../io/http.ts";
import type { Log } from "../../io/log.ts";
import { sendToServer } from "../../io/outbound/redirects.ts";
import {
  type Encoding,
  type ExportRequest,
  exportRequest,
  JSON_ENCODING,
  type PartialSuccess,
  type Span,
} from "./otlp.ts";

const BATCH = { spans: 512, waitMs: 1000 };
const MAX_QUEUED = 8192;
const RETRY = { statuses: [429, 502, 503, 504], attempts: 4, waitMs: { least: 1000, most: 30_000 } };
const LAST_FLUSH_MS = 2000;
const MAX_REPLY_BYTES = 64 * 1024;
const MAX_REMARKS = 16;
/** How collectors refuse an encoding. One that takes JSON for protobuf fails in reading it. */
const UNREADABLE = [400, 415, 422, 500];

export interface ExporterOptions {
  collector(): Collector | undefined;
  http: Http;
  count(result: "exported" | "dropped", spans: number): void;
  log: Log;
}

interface Outcome extends Partial<PartialSuccess> {
  /** Why the batch was not accepted. */
  problem?: string;
  /** In milliseconds. With it, the batch may be retried. */
  retryAfter?: number;
  status?: number;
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
  /** The collector that has refused JSON, and taken protobuf. */
  #wantsProtobuf: string | undefined;
  /** What the collector has said of its partial successes, without the numbers that differ each time. */
  readonly #remarks = new Set<string>();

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
    const request = exportRequest(collector.resource, spans);
    const { signal } = this.#closing;

    let outcome = await this.#send(collector, request);
    for (let retry = 1; retry < RETRY.attempts && outcome.retryAfter !== undefined && !signal.aborted; retry++) {
      const wait = Math.max(outcome.retryAfter, jitter(backoff(retry - 1, RETRY.waitMs)));
      await sleepUnlessAborted(Math.min(wait, RETRY.waitMs.most), signal);
      outcome = await this.#send(collector, request);
    }
    const { problem, rejected = 0, message = "" } = outcome;
    const dropped = problem ? spans.length : Math.min(rejected, spans.length);
    if (dropped > 0) count("dropped", dropped);
    if (dropped < spans.length) count("exported", spans.length - dropped);
    if (problem && !this.#isFailing) {
      log("warn", `Spans are dropped, since ${collector.url.origin} ${problem}. Check telemetry.endpoint.`);
    } else if (!problem && this.#isFailing) log("info", "Spans are exported again.");
    this.#isFailing = problem !== undefined;
    if (rejected > 0 || message) this.#logOnce(collector, { rejected: dropped, message });
  }

  #logOnce({ url }: Collector, { rejected, message }: PartialSuccess): void {
    const remark = `${rejected > 0} ${message.replace(/\b\w*\d\w*/g, "")}`;
    if (this.#remarks.has(remark) || this.#remarks.size >= MAX_REMARKS) return;
    this.#remarks.add(remark);
    const what = rejected > 0 ? `rejected ${rejected} of a batch's spans, which are dropped` : "has a warning";
    this.#options.log("warn", `The collector at ${url.origin} ${what}.${message && ` It said: ${message}`}`);
  }

  /** Where no protocol is set, a collector gets JSON until it shows that it takes only protobuf. */
  async #send(collector: Collector, request: ExportRequest): Promise<Outcome> {
    const { url, protocol } = collector;
    const inProtobuf = async () =>
      this.#post(collector, request, (await import("./otlp-protobuf.ts")).PROTOBUF_ENCODING);
    if (protocol ? protocol === "http/protobuf" : this.#wantsProtobuf === url.href) return inProtobuf();
    const inJson = await this.#post(collector, request, JSON_ENCODING);
    if (protocol || !UNREADABLE.includes(inJson.status ?? 0)) return inJson;
    const outcome = await inProtobuf();
    if (!outcome.problem) this.#wantsProtobuf = url.href;
    return outcome;
  }

  async #post({ url, headers: given, timeout }: Collector, spans: ExportRequest, encoding: Encoding): Promise<Outcome> {
    const body = encoding.write(spans);
    const request = new AbortController();
    this.#request = request;
    const limit = setTimeout(() => request.abort(), timerDelay(timeout));
    const headers = { "user-agent": USER_AGENT, ...given, "content-type": encoding.mediaType };
    try {
      const { signal } = request;
      const response = await sendToServer(this.#options.http, { url, method: "POST", headers, body, signal });
      const { status } = response;
      // The status has accepted the batch, so a body that can't be read is no reason to send it again.
      if (status < 300)
        return await readBody(response.body, atMost(MAX_REPLY_BYTES))
          .then(encoding.read)
          .catch(() => ({}));
      response.discard();
      const retryAfter = (Number(response.header("retry-after")) || 0) * 1000;
      return {
        status,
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
