import { WaybillError } from "../../../protocol/errors.ts";
import type { Quota } from "../../auth/callers/caller.ts";
import type { Rate } from "../../config/sections/access.ts";
import { formatDuration } from "../../config/units.ts";
import { boundedCache } from "../../io/cache.ts";
import type { TaskObserver } from "../../tasks/observer.ts";
import type { Phase } from "../../tasks/task.ts";

const MAX_BUCKETS = 100_000;

/** A quota, and the key under which its use is counted. */
export interface Meter extends Partial<Quota> {
  key: string;
}

/** The port for meters that several processes count together. */
export interface SharedMeters extends TaskObserver {
  /** Whether a meter is counted here. Any other is counted by each process for itself. */
  covers(meter: Meter): boolean;
  /** Takes a token from each meter with a rate, and for a task a slot of each with a concurrency. It takes all or none. */
  spend(meters: Meter[], task?: string): Promise<void>;
}

/** The phases in which a task holds no slot of a `concurrency`. */
export const AT_REST: readonly Phase[] = ["waiting", "escalated", "ended"];

export function tooManyAtWork({ setting, concurrency }: Meter): WaybillError {
  const message = `Too many tasks are at work (${setting}.concurrency is ${concurrency}). Try again when one ends.`;
  return new WaybillError("RATE_LIMITED", message, { retryAfter: 1 });
}

interface Buckets {
  get(key: string): number | undefined;
  set(key: string, fullAt: number): unknown;
}

/** Token buckets, each kept as the time at which it is full again. A full one needs no entry. */
export class Rates {
  readonly #fullAt: Buckets;

  constructor(fullAt: Buckets = boundedCache(MAX_BUCKETS)) {
    this.#fullAt = fullAt;
  }

  /** Takes a token from each meter that has a rate, or refuses and takes none. */
  spend(meters: Meter[], now: number): void {
    this.check(meters, now);
    for (const { key, rate } of meters) if (rate) this.take(key, rate, now);
  }

  /** Refuses as `spend` would. */
  check(meters: Meter[], now: number): void {
    if (!meters.some(({ rate }) => rate)) return;
    const waits = meters.flatMap(({ key, setting, rate }) =>
      rate ? [{ setting, rate, ms: this.wait(key, rate, now) }] : [],
    );
    const [longest] = waits.sort((a, b) => b.ms - a.ms);
    if (!longest || longest.ms === 0) return;
    const { setting, rate, ms } = longest;
    const retryAfter = Math.ceil(ms / 1000);
    const limit = `${setting}.rate is ${rate.amount} in ${formatDuration(rate.period)}`;
    throw new WaybillError("RATE_LIMITED", `Too many requests (${limit}). Try again in ${retryAfter}s.`, {
      retryAfter,
    });
  }

  /** The milliseconds until a bucket has a token. */
  wait(key: string, rate: Rate, now: number): number {
    return Math.max(0, Math.floor(this.#afterTaking(key, rate, now) - now - rate.period));
  }

  take(key: string, rate: Rate, now: number): void {
    this.#fullAt.set(key, this.#afterTaking(key, rate, now));
  }

  #afterTaking(key: string, { amount, period }: Rate, now: number): number {
    return Math.max(this.#fullAt.get(key) ?? now, now) + period / amount;
  }
}
