import { hasCode, messageOf, WaybillError } from "../../../protocol/errors.ts";
import { pause } from "../../../protocol/timers.ts";
import type { Beat } from "../../io/cluster.ts";
import type { InFlight } from "../../io/in-flight.ts";
import type { Log } from "../../io/log.ts";
import type { LiveTask } from "../engine/live-task.ts";
import type { Write } from "../store.ts";
import type { LeasedTask, TaskCluster } from "./shared-tasks.ts";

/** Small, so that the nodes that are left share a dead node's tasks. */
const CLAIM_BATCH = 64;
const BEATS_PER_TRIM = 10;
const LOOK_MS = 50;

export interface LeasesOptions {
  cluster: TaskCluster;
  live: InFlight<string, LiveTask>;
  /** Goes on with a task that is leased to this node. */
  takeUp(id: string): Promise<unknown>;
  /** Hears of a task that was lost while it was not in memory. */
  lost(id: string): void;
  isDraining(): boolean;
  log: Log;
}

/** Keeps the tasks in this node's memory the same as those that the store has leased to it. */
export class Leases {
  readonly #options: LeasesOptions;
  /** The epochs of the tasks that take up room on this node between two looks or two tries, without being in memory. */
  readonly #resting = new Map<string, number>();
  #lapses = 0;
  /** How many of the lapses the tasks in memory have been checked for. */
  #checked = 0;
  #mayHaveStrays = false;
  #beats = 0;
  #tending: Promise<void> | undefined;

  constructor(options: LeasesOptions) {
    this.#options = options;
  }

  /** Whether no task in memory can have been taken over. Nothing is sent for a task while it is not. */
  get areSure(): boolean {
    return this.#options.cluster.holdsLease && this.#checked === this.#lapses;
  }

  /** Resolves once the tasks that were lost are dropped, and the rest are sure. */
  async sure(signal: AbortSignal): Promise<void> {
    while (!this.areSure) await pause(LOOK_MS, signal);
    signal.throwIfAborted();
  }

  written({ task: { id, phase }, lease }: Write): void {
    if (phase === "polling" || phase === "delayed") this.#resting.set(id, lease?.epoch ?? 1);
    else this.#resting.delete(id);
  }

  /** Says that a task may be leased to this node, with nothing here to run it. */
  suspectStrays(): void {
    this.#mayHaveStrays = true;
  }

  tend({ hadLapsed }: Pick<Beat, "hadLapsed">): Promise<void> {
    if (hadLapsed) this.#lapses++;
    this.#tending ??= this.#tend()
      .catch((error) => {
        this.suspectStrays();
        if (hasCode(error, "STORE_UNAVAILABLE", "SHUTTING_DOWN")) return;
        this.#options.log("error", `A takeover failed: ${messageOf(error)}`);
      })
      .finally(() => (this.#tending = undefined));
    return this.#tending;
  }

  async #tend(): Promise<void> {
    const { cluster, isDraining } = this.#options;
    while (this.#checked !== this.#lapses) await this.#dropLost();
    if (isDraining()) return;
    if (this.#mayHaveStrays) {
      this.#mayHaveStrays = false;
      await this.#takeUp(await cluster.tasks.held());
    }
    for (let isMore = true; isMore && this.areSure && !isDraining(); ) {
      const claimed = await cluster.tasks.claimOrphans(CLAIM_BATCH);
      await this.#takeUp(claimed);
      isMore = claimed.length === CLAIM_BATCH;
    }
    if (++this.#beats % BEATS_PER_TRIM === 0) await cluster.tasks.trimFeed();
  }

  async #dropLost(): Promise<void> {
    const lapses = this.#lapses;
    const tasks = [...this.#options.live.values()];
    const resting = [...this.#resting];
    const ids = [...tasks.map(({ task }) => task.id), ...this.#resting.keys()];
    const epochs = await this.#options.cluster.tasks.epochs(ids);
    for (const live of tasks) {
      const { id } = live.task;
      const epoch = live.lease?.epoch ?? 1;
      if (this.#options.live.get(id) === live && (epochs.get(id) ?? epoch) !== epoch) live.drop(overtaken());
    }
    for (const [id, epoch] of resting) {
      if (epochs.get(id) !== epoch && this.#resting.delete(id)) this.#options.lost(id);
    }
    this.#checked = lapses;
  }

  /** Those at work take their seats back before those that wait are given any. */
  async #takeUp(tasks: LeasedTask[]): Promise<void> {
    const { live, takeUp } = this.#options;
    for (const isQueued of [false, true]) {
      const group = tasks.filter(({ id, phase }) => !live.get(id) && (phase === "queued") === isQueued);
      await Promise.all(group.map(({ id }) => takeUp(id)));
    }
  }
}

/** What was tried has changed nothing, and may be tried again on the task as it now is. */
export function overtaken(): WaybillError {
  return new WaybillError("CONFLICT", "Another node changed the task first. Try again.", { reason: "OVERTAKEN" });
}

export function isOvertaken(error: unknown): boolean {
  return hasCode(error, "CONFLICT") && error.reason === "OVERTAKEN";
}
