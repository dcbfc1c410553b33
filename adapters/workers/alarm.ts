import type { Alarm } from "../../src/tasks/scheduler.ts";
import type { ObjectStorage } from "./runtime.ts";

/** Well within the 70 s after which an object that gets no event may be evicted. */
const HEARTBEAT_MS = 10_000;

/**
 * An object's one alarm. Besides the scheduler's times, it beats while tasks are running: that keeps
 * the object in memory when their callers have left, and brings it back if it was lost all the same.
 * It only ever moves closer, since the scheduler names its next time whenever it is woken.
 */
export class ObjectAlarm implements Alarm {
  /** Three tasks and three jobs: an invocation may have six connections that wait for an answer. */
  readonly batch = 3;
  readonly #storage: ObjectStorage;
  #time = Infinity;

  constructor(storage: ObjectStorage) {
    this.#storage = storage;
  }

  wakeAt(time: number): void {
    if (time >= this.#time) return;
    this.#time = time;
    // The clock stands still in a handler, and the next alarm must differ from the one that is ringing.
    // A failed write resets the object, and the alarm before this one stands.
    this.#storage.setAlarm(Math.max(Date.now() + 1, time)).catch(() => {});
  }

  keepAwake(): void {
    this.wakeAt(Date.now() + HEARTBEAT_MS);
  }

  /** The alarm has gone off, and whoever wants another must say so again. */
  rang(): void {
    this.#time = Infinity;
  }

  close(): void {}
}
