/** A queue with one reader, which turns callbacks into an async iterable. A generator would cost twice the promises. */
export class Channel<T> implements AsyncIterableIterator<T> {
  #items: T[] = [];
  /** What the reader has taken up, with the next at the end. */
  #taken: T[] = [];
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
    this.#wakeReader();
  }

  end(): void {
    this.#ending ??= {};
    this.#wakeReader();
  }

  /** Ends with an error, which the reader gets after the items before it. */
  fail(error: unknown): void {
    this.#ending ??= { error };
    this.#wakeReader();
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  /** The reader awaits each result before it asks for the next. */
  async next(): Promise<IteratorResult<T>> {
    while (this.#taken.length === 0) {
      if (this.#items.length > 0) this.#taken = this.#items.splice(0).reverse();
      else if (!this.#ending) await new Promise<void>((resolve) => (this.#wake = resolve));
      else if ("error" in this.#ending) throw this.#ending.error;
      else return { done: true, value: undefined };
    }
    return { done: false, value: this.#taken.pop() as T };
  }

  /** The reader has left, and what it has not read is dropped. */
  async return(): Promise<IteratorResult<T>> {
    this.#items = [];
    this.#taken = [];
    this.end();
    return { done: true, value: undefined };
  }

  /** The resolver is called only once, since resolving a promise again is slow on Node. */
  #wakeReader(): void {
    this.#wake?.();
    this.#wake = undefined;
  }
}
