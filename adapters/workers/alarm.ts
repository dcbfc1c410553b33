import type { Alarm } from "../../src/tasks/scheduler.ts";
import type { ObjectStorage } from "./runtime.ts";

/** Well within the 70 s after which an object that gets no event may be evicted. */
const HEARTBEAT_MS = 10_000;

/**
 * An object's one alarm. Besides the scheduler's times, it beats while tasks are running: that keeps
 * the object in memory when their callers have left, and brings it back if it was lost all the same.
 */
export class ObjectAlarm implements Alarm {
  readonly #storage: ObjectStorage;
  #scheduled = Infinity;
  #beat = Infinity;

  constructor(storage: ObjectStorage) {
    this.#storage = storage;
  }

  wakeAt(time: number): void {
    this.#scheduled = time;
    this.#set();
  }

  keepAwake(): void {
    if (this.#beat !== Infinity) return;
    this.#beat = Date.now() + HEARTBEAT_MS;
    this.#set();
  }

  /** The alarm has gone off, and whoever wants another must say so again. */
  rang(): void {
    this.#scheduled = this.#beat = Infinity;
  }

  close(): void {}

  #set(): void {
    // A failed write resets the object, and the alarm before this one stands.
    this.#storage.setAlarm(Math.max(Date.now(), Math.min(this.#scheduled, this.#beat))).catch(() => {});
  }
}
