/** Less than the 70 s without an event after which an object may be evicted. */
const IDLE_AFTER_MS = 60_000;

/** Tracks whether an object is in use. Each request it sends delays its eviction, so an idle one must send none. */
export class Activity {
  #latest = 0;
  #waiting: (() => void)[] = [];

  note(): void {
    this.#latest = Date.now();
    for (const resume of this.#waiting.splice(0)) resume();
  }

  /** Resolves at once while the object is in use, and else at its next request or alarm. */
  async next(): Promise<void> {
    if (Date.now() - this.#latest > IDLE_AFTER_MS) await new Promise<void>((resume) => this.#waiting.push(resume));
  }
}
