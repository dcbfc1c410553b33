import { timerDelay } from "../../protocol/timers.ts";

/** The port for time: one alarm, which a later call replaces. */
export interface Alarm {
  wakeAt(time: number): void;
  close(): void;
  /** How many tasks, and how many jobs, one wake-up may start. The rest get the next, which follows at once. */
  readonly batch?: number;
}

export type CreateAlarm = (wake: () => Promise<void>) => Alarm;

/** An alarm on the runtime's own timers, for a process that stays up. */
export function timerAlarm(wake: () => Promise<void>): Alarm {
  let timer: ReturnType<typeof setTimeout> | undefined;
  return {
    wakeAt(time) {
      clearTimeout(timer);
      // Waking early is harmless.
      timer = setTimeout(wake, timerDelay(Math.max(0, time - Date.now())));
    },
    close: () => clearTimeout(timer),
  };
}

export interface AlarmLoopOptions {
  createAlarm: CreateAlarm;
  /** Does what is due, and calls `wakeAt` for what is due next. */
  run(): Promise<void>;
  /** Called when a round fails. The next one follows after `retryMs`. */
  onError(error: unknown): void;
  retryMs: number;
}

/** Runs rounds of work whose times are stored, one at a time, each at the earliest time that it has been told. */
export class AlarmLoop {
  readonly alarm: Alarm;
  readonly #options: AlarmLoopOptions;
  #next = Infinity;
  #round = Promise.resolve();
  #isClosed = false;

  constructor(options: AlarmLoopOptions) {
    this.#options = options;
    this.alarm = options.createAlarm(() => this.runNow());
  }

  wakeAt(time: number | undefined): void {
    if (time === undefined || time >= this.#next || this.#isClosed) return;
    this.#next = time;
    this.alarm.wakeAt(time);
  }

  /** Runs a round, after the one that is under way. It never rejects. */
  runNow(): Promise<void> {
    const { run, onError, retryMs } = this.#options;
    this.#round = this.#round.then(async () => {
      if (this.#isClosed) return;
      this.#next = Infinity;
      await run().catch((error: unknown) => {
        if (!this.#isClosed) onError(error);
        this.wakeAt(Date.now() + retryMs);
      });
    });
    return this.#round;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.alarm.close();
    await this.#round;
  }
}
