const MOST_ENTRIES = 10_000;
export const LIFE_MS = 24 * 60 * 60 * 1000;

/** A map for what clients may abandon. It forgets what went unused for a day and, when full, what was used least lately. */
export class Recent<T> {
  /** In the order of their last use. */
  readonly #entries = new Map<string, { value: T; usedAt: number }>();

  get(key: string): T | undefined {
    const entry = this.#entries.get(key);
    if (entry) this.set(key, entry.value);
    return entry?.value;
  }

  set(key: string, value: T): void {
    const now = Date.now();
    this.#entries.delete(key);
    for (const [oldest, { usedAt }] of this.#entries) {
      if (this.#entries.size < MOST_ENTRIES && now - usedAt < LIFE_MS) break;
      this.#entries.delete(oldest);
    }
    this.#entries.set(key, { value, usedAt: now });
  }

  update(key: string, change: (value: T | undefined) => T): T {
    const next = change(this.get(key));
    this.set(key, next);
    return next;
  }

  delete(key: string): void {
    this.#entries.delete(key);
  }
}
