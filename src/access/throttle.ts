import type { Settings } from "../settings.ts";
import type { TaskRecord } from "../tasks/task.ts";
import type { Caller } from "./callers.ts";

/** Rate and concurrency limits, per caller and per skill. */
export class Throttle {
  readonly settings: () => Settings;

  constructor(settings: () => Settings) {
    this.settings = settings;
  }

  /** Counts a new task, or refuses it. */
  admit(_caller: Caller, _task: TaskRecord): void {}

  /** Hears of each task as it is stored. One that could not be stored is given as its id alone. */
  observe(_task: TaskRecord | string): void {}
}
