import { backoff } from "../../protocol/timers.ts";

const BACKOFF_MS = { least: 100, most: 10_000 };
/** What has lasted this long did not fail at once, and its backoff starts over. */
const STEADY_MS = 10_000;

/** Delays that double while tries keep ending soon after they began. */
export class Backoff {
  #failures = 0;

  /** The milliseconds to wait, now that a try has ended. */
  after(startedAt: number): number {
    if (Date.now() - startedAt >= STEADY_MS) this.#failures = 0;
    return backoff(this.#failures++, BACKOFF_MS);
  }
}
