import { backoff } from "../../../protocol/timers.ts";

const REST_MS = { least: 5000, most: 120_000 };

/** Keeps messages from waiting on an endpoint that has just failed. After a rest, one message tries it again. */
export class Breaker {
  readonly #onFailure: (error: unknown) => void;
  #failures = 0;
  #restsUntil = 0;

  constructor(onFailure: (error: unknown) => void) {
    this.#onFailure = onFailure;
  }

  /** The result, or nothing if the work fails or is not tried. */
  async attempt<T>(work: () => Promise<T>): Promise<T | undefined> {
    if (Date.now() < this.#restsUntil) return undefined;
    const before = this.#failures;
    if (before > 0) this.#restsUntil = Infinity;
    try {
      const result = await work();
      [this.#failures, this.#restsUntil] = [0, 0];
      return result;
    } catch (error) {
      // Messages that fail together count once.
      if (this.#failures !== before) return undefined;
      this.#restsUntil = Date.now() + backoff(this.#failures++, REST_MS);
      this.#onFailure(error);
      return undefined;
    }
  }
}
