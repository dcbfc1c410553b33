import { STATE } from "../a2a/model.ts";
import { messageOf, WaybillError } from "../errors.ts";
import { rest, timerDelay } from "../timers.ts";
import { RequestRefusal } from "./connection.ts";
import type { WorkReport } from "./wire.ts";

type Post = (report: WorkReport, signal: AbortSignal) => Promise<unknown>;

/** A worker's end of one lease, which renews itself until it is closed. */
export class Lease {
  readonly #post: Post;
  readonly #length: number;
  readonly #lost = new AbortController();
  /** Aborts when the lease is lost or closed. */
  readonly #over = new AbortController();
  #expiry: ReturnType<typeof setTimeout> | undefined;
  #sending: Promise<unknown> = Promise.resolve();
  #isEnding = false;

  constructor(post: Post, ttl: number) {
    this.#post = post;
    this.#length = timerDelay(ttl * 1000);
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
    this.#over.abort();
  }

  /** Its renewals don't wait in line, where a large report would hold them up. */
  async #keepAlive(): Promise<void> {
    const { signal } = this.#over;
    while (!signal.aborted) {
      await rest(this.#length / 3, signal);
      // After any other refusal, the next renewal may go better, and else the lease runs out.
      await this.#send({ state: STATE.working }).catch(() => {});
    }
  }

  async #send(report: WorkReport): Promise<void> {
    this.signal.throwIfAborted();
    const isLast = report.state !== STATE.working;
    this.#isEnding ||= isLast;
    try {
      await this.#post(report, this.#over.signal);
      this.#extend();
    } catch (error) {
      // A renewal that the last report has overtaken is refused too.
      const isTelling = isLast || !this.#isEnding;
      if (isTelling && error instanceof RequestRefusal && error.code === "LEASE_LOST") this.#lose(messageOf(error));
      throw this.signal.reason ?? error;
    }
  }

  #extend(): void {
    clearTimeout(this.#expiry);
    if (this.#over.signal.aborted) return;
    this.#expiry = setTimeout(() => this.#lose("The lease ran out while the gateway was away."), this.#length);
  }

  #lose(why: string): void {
    if (this.#over.signal.aborted) return;
    this.#lost.abort(new WaybillError("LEASE_LOST", why));
    this.close();
  }
}
