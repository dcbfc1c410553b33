import { rest } from "../../../protocol/timers.ts";
import { Channel } from "../../io/channel.ts";
import type { InboxStore } from "./store.ts";

const WAIT_MS = 20_000;
const RETRY_MS = 1000;

/** Waits on an inbox's changes for all the tasks that this process has there, so that a task costs nothing while it waits. */
export class InboxFeed {
  readonly #store: InboxStore;
  readonly #bells = new Map<string, Channel<void>>();
  #listening: AbortController | undefined;

  constructor(store: InboxStore) {
    this.#store = store;
  }

  /** Yields at once, and then whenever an item is worth reading again. It throws the signal's reason. */
  async *follow(id: string, signal: AbortSignal): AsyncGenerator<void> {
    const bell = new Channel<void>(signal);
    this.#bells.set(id, bell);
    bell.push();
    if (!this.#listening) {
      this.#listening = new AbortController();
      void this.#listen(this.#listening.signal);
    }
    try {
      yield* bell;
    } finally {
      if (this.#bells.get(id) === bell) this.#bells.delete(id);
      if (this.#bells.size === 0) {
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
        if (cursor === undefined) for (const id of this.#bells.keys()) this.#ring(id);
        for (const { id, isOffered } of changes.items) if (!isOffered) this.#ring(id);
        cursor = changes.cursor;
      } catch {
        // The cursor stands, so nothing is missed while the store is away.
        await rest(RETRY_MS, signal);
      }
    }
  }

  #ring(id: string): void {
    const bell = this.#bells.get(id);
    if (bell?.backlog === 0) bell.push();
  }
}
