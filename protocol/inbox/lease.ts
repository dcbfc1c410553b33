import { STATE } from "../a2a/model.ts";
import { messageOf, WaybillError } from "../errors.ts";
import { sleepUnlessAborted, timerDelay } from "../timers.ts";
import { RequestRefusal } from "./connection.ts";
import type { WorkReport } from "./wire.ts";

type Post = (report: WorkReport, signal: AbortSignal) => Promise<unknown>;

/** The worker's side of one lease. It renews itself until it is closed. */
export class Lease {
  readonly #post: Post;
  readonly #ttlMs: number;
  readonly #lost = new AbortController();
  /** Aborts when the lease is lost or closed. */
  readonly #closed = new AbortController();
  #expiry: ReturnType<typeof setTimeout> | undefined;
  #sending: Promise<unknown> = Promise.resolve();
  #isEnding = false;

  constructor(post: Post, ttl: number) {
    this.#post = post;
    this.#ttlMs = timerDelay(ttl * 1000);
    this.#extend();
    void this.#keepAlive();
  }

  /** Aborts with `LEASE_LOST` once the work is no longer this worker's. */
  get signal(): AbortSignal {
    return this.#lost.signal;
  }

  /** Reports arrive in the order in which they were made. */
  report(report: WorkReport): Promise<void> {
    const sent = this.#sending.then(() => this.#send(report));
    this.#sending = sent.catch(() => {});
    return sent;
  }

  close(): void {
    clearTimeout(this.#expiry);
    this.#closed.abort();
  }

  /** Renewals bypass the queue of reports, where a large report would delay them. */
  async #keepAlive(): Promise<void> {
    const { signal } = this.#closed;
    while (!signal.aborted) {
      await sleepUnlessAborted(this.#ttlMs / 3, signal);
      // Errors are ignored: the next renewal may succeed, and otherwise the lease expires.
      await this.#send({ state: STATE.working }).catch(() => {});
    }
  }

  async #send(report: WorkReport): Promise<void> {
    this.signal.throwIfAborted();
    const isLast = report.state !== STATE.working;
    this.#isEnding ||= isLast;
    try {
      await this.#post(report, this.#closed.signal);
      this.#extend();
    } catch (error) {
      // A renewal that arrives after the last report is refused too, which doesn't mean that the lease was lost.
      const isConclusive = isLast || !this.#isEnding;
      if (isConclusive && error instanceof RequestRefusal && error.code === "LEASE_LOST") this.#lose(messageOf(error));
      throw this.signal.reason ?? error;
    }
  }

  #extend(): void {
    clearTimeout(this.#expiry);
    if (this.#closed.signal.aborted) return;
    this.#expiry = setTimeout(() => this.#lose("The lease ran out while the gateway was away."), this.#ttlMs);
  }

  #lose(why: string): void {
    if (this.#closed.signal.aborted) return;
    this.#lost.abort(new WaybillError("LEASE_LOST", why));
    this.close();
  }
}
