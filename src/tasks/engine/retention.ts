import type { DepositStore } from "../../boundary/markers/deposit-store.ts";
import type { Settings } from "../../settings.ts";
import type { TaskStore } from "../store.ts";

/** A small batch doesn't hold up a call that shares its commit. */
const MIN_BATCH = 16;
const MAX_BATCH = 128;
const MAX_PAUSE_MS = 60_000;

export interface RetentionOptions {
  settings(): Settings;
  store: TaskStore;
  deposits: DepositStore;
}

/** Deletes the tasks that ended, and the secrets that were last seen, longer ago than `limits.retention`. */
export class Retention {
  readonly #options: RetentionOptions;
  /** A lower bound on when the oldest deletable task ended. The first sweep finds the real time. */
  #oldest = -Infinity;
  #pausedUntil = 0;
  /** How many tasks have ended since the last sweep. The next takes as many more, and so keeps up under load. */
  #arrivals = 0;

  constructor(options: RetentionOptions) {
    this.#options = options;
  }

  /** When to sweep next. It is `Infinity` while there is nothing to delete. */
  get dueAt(): number {
    return Math.max(this.#oldest + this.#options.settings().config.limits.retention, this.#pausedUntil);
  }

  ended(at: number): void {
    this.#oldest = Math.min(this.#oldest, at);
    this.#arrivals++;
  }

  /** Notes that tasks may have ended without this process being told. */
  forget(): void {
    this.#oldest = -Infinity;
  }

  /** Deletes one batch, if one is due. */
  async sweep(now: number): Promise<void> {
    if (now < this.dueAt) return;
    const { retention } = this.#options.settings().config.limits;
    // Tasks that expire one after another share a wake-up.
    this.#pausedUntil = now + Math.min(MAX_PAUSE_MS, Math.ceil(retention / 10));
    const cutoff = now - retention;
    const batch = Math.min(MAX_BATCH, MIN_BATCH + this.#arrivals);
    this.#oldest = Infinity;
    this.#arrivals = 0;
    try {
      const task = await this.#options.store.prune(cutoff, batch);
      const secret = await this.#options.deposits.prune(cutoff, MAX_BATCH);
      const oldest = Math.min(task ?? Infinity, secret ?? Infinity);
      this.#oldest = Math.min(this.#oldest, oldest);
      if (oldest <= cutoff) this.#pausedUntil = now;
    } catch (error) {
      this.#oldest = Math.min(this.#oldest, cutoff);
      throw error;
    }
  }
}
