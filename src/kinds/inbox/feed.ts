import { sleepUnlessAborted } from "../../../protocol/timers.ts";
import { Channel } from "../../io/channel.ts";
import type { InboxStore } from "./store.ts";

const WAIT_MS = 20_000;
const RETRY_MS = 1000;

/** One long poll of an inbox's changes for all of this process's tasks there, so that a waiting task costs nothing. */
export class InboxFeed {
  readonly #store: InboxStore;
  readonly #followers = new Map<string, Channel<void>>();
  #listening: AbortController | undefined;

  constructor(store: InboxStore) {
    this.#store = store;
  }

  /** Yields at once, and then whenever an item is worth reading again. It throws the signal's reason. */
  async *follow(id: string, signal: AbortSignal): AsyncGenerator<void> {
    const follower = new Channel<void>(signal);
    this.#followers.set(id, follower);
    follower.push();
    if (!this.#listening) {
      this.#listening = new AbortController();
      void this.#listen(this.#listening.signal);
    }
    try {
      yield* follower;
    } finally {
      if (this.#followers.get(id) === follower) this.#followers.delete(id);
      if (this.#followers.size === 0) {
        this.#listening?.abort();
        this.#listening = undefined;
      }
    }
  }

  async #listen(signal: AbortSignal): Promise<void> {
    let cursor: number | undefined;
    while (!signal.aborted) {
      try {
        const changes = await this.#store.changes(cursor, { wait: WAIT_MS, signal });
        // Anything may have happened between a follower's first read and the first cursor.
        if (cursor === undefined) for (const id of this.#followers.keys()) this.#wake(id);
        for (const { id, isOffered } of changes.items) if (!isOffered) this.#wake(id);
        cursor = changes.cursor;
      } catch {
        // The cursor is kept, so no change is missed while the store is unavailable.
        await sleepUnlessAborted(RETRY_MS, signal);
      }
    }
  }

  #wake(id: string): void {
    const follower = this.#followers.get(id);
    if (follower?.backlog === 0) follower.push();
  }
}
