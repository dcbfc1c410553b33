/** A queue with one reader, which turns callbacks into an async iterable. */
export class Channel<T> implements AsyncIterable<T> {
  #items: T[] = [];
  #ending: { error?: unknown } | undefined;
  #wake: (() => void) | undefined;

  /** With a signal, reading throws its reason once it aborts. */
  constructor(signal?: AbortSignal) {
    if (signal?.aborted) this.fail(signal.reason);
    else signal?.addEventListener("abort", () => this.fail(signal.reason), { once: true });
  }

  /** How many items the reader has yet to take up. */
  get backlog(): number {
    return this.#items.length;
  }

  push(item: T): void {
    if (this.#ending) return;
    this.#items.push(item);
    this.#wake?.();
  }

  end(): void {
    this.#ending ??= {};
    this.#wake?.();
  }

  /** Ends with an error, which the reader gets after the items before it. */
  fail(error: unknown): void {
    this.#ending ??= { error };
    this.#wake?.();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<T> {
    while (this.#items.length > 0 || !this.#ending) {
      if (this.#items.length === 0) await new Promise<void>((resolve) => (this.#wake = resolve));
      const items = this.#items;
      this.#items = [];
      // `yield*` would wrap the array in an async iterator, at several promises an item.
      for (const item of items) yield item;
    }
    if ("error" in this.#ending) throw this.#ending.error;
  }
}
