import type { Rate } from "./settings.ts";

const MOST_BUCKETS = 100_000;

/** Token buckets, each kept as the time at which it is full again. A full one needs no entry. */
export class Rates {
  /** The longest unused comes first. */
  readonly #fullAt = new Map<string, number>();

  /** The milliseconds until a bucket has a token. */
  wait(key: string, rate: Rate, now: number): number {
    return Math.max(0, Math.floor(this.#afterTaking(key, rate, now) - now - rate.period));
  }

  take(key: string, rate: Rate, now: number): void {
    const fullAt = this.#afterTaking(key, rate, now);
    this.#fullAt.delete(key);
    this.#fullAt.set(key, fullAt);
    if (this.#fullAt.size > MOST_BUCKETS) this.#thin(now);
  }

  #afterTaking(key: string, { amount, period }: Rate, now: number): number {
    return Math.max(this.#fullAt.get(key) ?? now, now) + period / amount;
  }

  /** Frees half of the room at once, so that the cost per request stays constant. */
  #thin(now: number): void {
    for (const [key, fullAt] of this.#fullAt) if (fullAt <= now) this.#fullAt.delete(key);
    for (const key of this.#fullAt.keys()) {
      if (this.#fullAt.size <= MOST_BUCKETS / 2) return;
      this.#fullAt.delete(key);
    }
  }
}
