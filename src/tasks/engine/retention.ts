import type { DepositStore } from "../../boundary/markers/deposit-store.ts";
import type { Settings } from "../../settings.ts";
import type { TaskStore } from "../store.ts";

/** Few enough that a call which shares their commit is not held up. */
const LEAST_BATCH = 16;
const MOST_BATCH = 128;
const MOST_PAUSE_MS = 60_000;

export interface RetentionOptions {
  settings(): Settings;
  store: TaskStore;
  deposits: DepositStore;
}

/** Deletes the tasks that ended, and the secrets that were last seen, longer ago than `limits.retention`. */
export class Retention {
  readonly #options: RetentionOptions;
  /** No task that may be deleted ended before this. The first sweep finds out. */
  #oldest = -Infinity;
  #restsUntil = 0;
  /** How many tasks have ended since the last sweep. The next takes as many more, and so keeps up under load. */
  #arrivals = 0;

  constructor(options: RetentionOptions) {
    this.#options = options;
  }

  /** When to sweep next. With nothing to delete, never. */
  get dueAt(): number {
    return Math.max(this.#oldest + this.#options.settings().config.limits.retention, this.#restsUntil);
  }

  ended(at: number): void {
    this.#oldest = Math.min(this.#oldest, at);
    this.#arrivals++;
  }

  /** Says that tasks may have ended of which this process has not heard. */
  forget(): void {
    this.#oldest = -Infinity;
  }

  /** Deletes one batch, if one is due. */
  async sweep(now: number): Promise<void> {
    if (now < this.dueAt) return;
    const { retention } = this.#options.settings().config.limits;
    // Tasks that expire one after another share a wake-up.
    this.#restsUntil = now + Math.min(MOST_PAUSE_MS, Math.ceil(retention / 10));
    const cutoff = now - retention;
    const batch = Math.min(MOST_BATCH, LEAST_BATCH + this.#arrivals);
    this.#oldest = Infinity;
    this.#arrivals = 0;
    try {
      const task = await this.#options.store.prune(cutoff, batch);
      const secret = await this.#options.deposits.prune(cutoff, MOST_BATCH);
      const oldest = Math.min(task ?? Infinity, secret ?? Infinity);
      this.#oldest = Math.min(this.#oldest, oldest);
      if (oldest <= cutoff) this.#restsUntil = now;
    } catch (error) {
      this.#oldest = Math.min(this.#oldest, cutoff);
      throw error;
    }
  }
}
