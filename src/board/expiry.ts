import { messageOf } from "../../protocol/errors.ts";
import type { Log } from "../io/log.ts";
import type { Alarm } from "../tasks/engine/scheduler.ts";

const RETRY_MS = 5000;

export interface ExpiryOptions {
  /** Deletes one batch of what is due, and gives the time at which more is. */
  sweep(now: number): Promise<number | undefined>;
  createAlarm(wake: () => Promise<void>): Alarm;
  log: Log;
}

/** Sweeps the board at once, and then whenever something on it is due. */
export class Expiry {
  readonly #options: ExpiryOptions;
  readonly #alarm: Alarm;
  #next = Infinity;
  #round = Promise.resolve();
  #isClosed = false;

  constructor(options: ExpiryOptions) {
    this.#options = options;
    this.#alarm = options.createAlarm(() => this.#wake());
    void this.#wake();
  }

  dueAt(time: number | undefined): void {
    if (time === undefined || time >= this.#next || this.#isClosed) return;
    this.#next = time;
    this.#alarm.wakeAt(time);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#alarm.close();
    await this.#round;
  }

  #wake(): Promise<void> {
    this.#round = this.#round.then(async () => {
      if (this.#isClosed) return;
      this.#next = Infinity;
      try {
        this.dueAt(await this.#options.sweep(Date.now()));
      } catch (error) {
        this.#options.log("error", `Expired board entries could not be deleted: ${messageOf(error)}`);
        this.dueAt(Date.now() + RETRY_MS);
      }
    });
    return this.#round;
  }
}
