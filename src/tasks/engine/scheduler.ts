import { messageOf } from "../../../protocol/errors.ts";
import { timerDelay } from "../../../protocol/timers.ts";
import type { Log } from "../../io/log.ts";
import type { Settings } from "../../settings.ts";
import type { Job, Store } from "../store.ts";
import { Retention } from "./retention.ts";

const BATCH = 256;
const MOST_RUNNING_JOBS = 64;
/** A job whose process dies is run again after this long. */
const JOB_LEASE_MS = 45_000;
const RETRY_MS = 1000;

/** The port for time: one alarm, which a later call replaces. */
export interface Alarm {
  wakeAt(time: number): void;
  close(): void;
  /** How many tasks, and how many jobs, one wake-up may start. The rest get the next, which follows at once. */
  readonly batch?: number;
}

/** Does a job, at least once. It gives the time of another attempt, or nothing when the job is over. */
export type JobHandler = (job: Job, signal: AbortSignal) => Promise<number | undefined>;

export interface SchedulerOptions {
  settings(): Settings;
  store: Store;
  createAlarm(wake: () => Promise<void>): Alarm;
  log: Log;
}

/** Whatever must happen later is a stored row with a time. This turns those times into calls. */
export class Scheduler {
  readonly #store: Store;
  readonly #times: Pick<Store, "dueTasks" | "nextWake">;
  readonly #alarm: Alarm;
  readonly #log: Log;
  readonly #retention: Retention;
  readonly #closing = new AbortController();
  readonly #running = new Set<Promise<void>>();
  #duties: { wakeTask(id: string): Promise<void>; jobs: Record<string, JobHandler> } | undefined;
  #next = Infinity;
  #round: Promise<void> = Promise.resolve();

  constructor({ settings, store, createAlarm, log }: SchedulerOptions) {
    this.#store = store;
    this.#times = store.cluster?.tasks ?? store;
    this.#log = log;
    this.#retention = new Retention(store, settings);
    this.#alarm = createAlarm(() => this.#wake());
  }

  start(wakeTask: (id: string) => Promise<void>, jobs: Record<string, JobHandler>): Promise<void> {
    this.#duties = { wakeTask, jobs };
    // Each node wakes for the rows that it stored. This finds those of a node that is gone, or too busy.
    this.#store.cluster?.onBeat(({ gone }) => {
      if (gone.length > 0) this.#retention.forget();
      this.wakeAt(this.#retention.dueAt);
      this.#times.nextWake().then(
        (time) => this.wakeAt(time),
        () => {},
      );
    });
    return this.#wake();
  }

  /** Says that a row was stored with this time. */
  wakeAt(time: number | undefined): void {
    if (time === undefined || time >= this.#next || this.#closing.signal.aborted) return;
    this.#next = time;
    this.#alarm.wakeAt(time);
  }

  /** Says that something was stored whose `limits.retention` begins at this time: a task that has ended, or a secret. */
  ended(time: number): void {
    this.#retention.ended(time);
    this.wakeAt(this.#retention.dueAt);
  }

  async close(): Promise<void> {
    this.#closing.abort();
    this.#alarm.close();
    await this.#round;
    await Promise.all(this.#running);
  }

  #wake(): Promise<void> {
    this.#round = this.#round.then(() =>
      this.#runDue().catch((error) => {
        if (!this.#closing.signal.aborted) this.#log("error", `Scheduled work is delayed: ${messageOf(error)}`);
        this.wakeAt(Date.now() + RETRY_MS);
      }),
    );
    return this.#round;
  }

  async #runDue(): Promise<void> {
    if (!this.#duties || this.#closing.signal.aborted) return;
    const { wakeTask, jobs } = this.#duties;
    this.#next = Infinity;
    // First, since on a full disk it is what makes room for the rest.
    await this.#retention.sweep(Date.now()).catch((error) => {
      this.#log("error", `Old tasks could not be deleted: ${messageOf(error)}`);
    });
    const now = Date.now();
    const { batch = BATCH } = this.#alarm;
    const woken = await Promise.allSettled((await this.#times.dueTasks(now, batch)).map(wakeTask));

    const due = await this.#store.dueJobs(now, Math.min(batch, MOST_RUNNING_JOBS - this.#running.size));
    const taken = await Promise.all(due.map((job) => this.#store.takeJob(job, now + JOB_LEASE_MS)));
    for (const job of due.filter((_, index) => taken[index])) {
      const running: Promise<void> = this.#run(job, jobs[job.kind]).finally(() => {
        this.#running.delete(running);
        this.wakeAt(Date.now());
      });
      this.#running.add(running);
    }
    // Only now, since a task that can't be woken stays due, and would hold up every job for as long.
    for (const wake of woken) if (wake.status === "rejected") throw wake.reason;

    const next = await this.#times.nextWake();
    const isFull = this.#running.size >= MOST_RUNNING_JOBS;
    this.wakeAt(next !== undefined && isFull ? Math.max(next, now + RETRY_MS / 10) : next);
    // Last, since a distant time must never stand in a stored alarm while nearer work is unannounced.
    this.wakeAt(this.#retention.dueAt);
  }

  async #run(job: Job, handler: JobHandler | undefined): Promise<void> {
    try {
      const again = await handler?.(job, this.#closing.signal);
      await this.#store.reschedule({ ...job, attempts: job.attempts + 1 }, again);
    } catch (error) {
      this.#log("error", `A ${job.kind} job failed, and will run again: ${messageOf(error)}`);
    }
  }
}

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
