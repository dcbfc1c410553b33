import type { LongPoll } from "../../src/kinds/inbox/store.ts";

const POLL_MS = 1000;

/** Tells waiting readers that a table may have changed. A hint may be lost, so they also poll. */
export class Hints {
  readonly #listeners = new Map<string, Set<() => void>>();

  /** Call it once the change is committed. A topic is a short name, never a payload. */
  send(topic: string): void {
    this.deliver(topic);
  }

  /** Listens to a topic until the returned function is called. */
  on(topic: string, listener: () => void): () => void {
    const listeners = this.#listeners.get(topic) ?? new Set();
    this.#listeners.set(topic, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#listeners.delete(topic);
    };
  }

  /** Calls `look` until it returns a value. Returns undefined after `wait` ms, or once `signal` aborts. */
  async until<T>(
    topic: string,
    look: () => Promise<T | undefined>,
    { wait, signal }: LongPoll,
  ): Promise<T | undefined> {
    const deadline = Date.now() + wait;
    let wake = () => {};
    const stop = this.on(topic, () => wake());
    const onAbort = () => wake();
    signal?.addEventListener("abort", onAbort);
    try {
      while (!signal?.aborted) {
        const hinted = new Promise<void>((resolve) => (wake = resolve));
        const found = await look();
        const left = deadline - Date.now();
        if (found !== undefined || left <= 0) return found;
        const timer = setTimeout(wake, Math.min(left, POLL_MS));
        await hinted;
        clearTimeout(timer);
      }
      return undefined;
    } finally {
      stop();
      signal?.removeEventListener("abort", onAbort);
    }
  }

  /** Wakes every listener, for when hints may have been lost. */
  protected deliverAll(): void {
    for (const topic of [...this.#listeners.keys()]) this.deliver(topic);
  }

  protected deliver(topic: string): void {
    for (const listener of this.#listeners.get(topic) ?? []) listener();
  }
}
