/** The events of a streaming operation. Whoever stops reading before their end must call `close`. */
export class Feed<T> implements AsyncIterable<T> {
  readonly close: () => void;
  readonly #events: AsyncIterable<T>;

  constructor(events: AsyncIterable<T>, close: () => void) {
    this.#events = events;
    this.close = close;
  }

  [Symbol.asyncIterator](): AsyncIterator<T> {
    return this.#events[Symbol.asyncIterator]();
  }

  map<U>(convert: (event: T) => U): Feed<U> {
    const events = this.#events;
    const converted = async function* () {
      for await (const event of events) yield convert(event);
    };
    return new Feed(converted(), this.close);
  }
}
