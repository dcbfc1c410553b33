import { messageOf } from "../../protocol/errors.ts";
import type { Log } from "../io/log.ts";
import type { SharedTasks, TaskCluster } from "../tasks/cluster/shared-tasks.ts";
import type { TaskObserver } from "../tasks/observer.ts";
import type { TaskRecord } from "../tasks/task.ts";
import type { AgentEntry } from "./entry.ts";

/** How long an idle retired agent stays open: an ended task may still cancel its work, or an inquiry be under way. */
const LINGER_MS = 10_000;
/** How often a node of a cluster asks which of its tasks have ended on another. */
const RECHECK_MS = 60_000;

export interface RetirementOptions {
  current(name: string): AgentEntry | undefined;
  /** The stored tasks that wait for an answer, which this process may never have seen. */
  waitingTasks(): Promise<TaskRecord[]>;
  cluster: TaskCluster | undefined;
  log: Log;
}

/** Keeps an agent that was removed or replaced for as long as a task has work there. */
export class Retirement implements TaskObserver {
  readonly #options: RetirementOptions;
  readonly #work = new Map<string, { entry: AgentEntry; handoff: number }>();
  /** Each retired agent, with the timer that closes it. */
  readonly #retired = new Map<AgentEntry, ReturnType<typeof setTimeout>>();
  /** The retired agent at which each ended task had its work. */
  readonly #ended = new Map<string, AgentEntry>();
  #checkedAt = Date.now();

  constructor(options: RetirementOptions) {
    const { cluster, log } = options;
    this.#options = options;
    cluster?.onBeat(() => {
      if (Date.now() - this.#checkedAt < RECHECK_MS) return;
      this.#checkedAt = Date.now();
      this.#forgetEnded(cluster.tasks).catch((error: unknown) => log("debug", messageOf(error)));
    });
  }

  /** Returns the entry of this name that has the task's work, else the current one, else the last one retired. */
  find(name: string, task?: string): AgentEntry | undefined {
    const own = task === undefined ? undefined : (this.#work.get(task)?.entry ?? this.#ended.get(task));
    if (own?.name === name) return own;
    return this.#options.current(name) ?? [...this.#retired.keys()].findLast((retired) => retired.name === name);
  }

  committed({ id, phase, handoff, conversation }: TaskRecord): void {
    const before = this.#work.get(id);
    if (!handoff || (phase !== "ended" && before?.handoff === handoff.number)) return;
    const entry = phase !== "ended" && this.find(handoff.agent, conversation && id);
    if (entry) this.#work.set(id, { entry, handoff: handoff.number });
    else this.#work.delete(id);
    if (!before || !this.#retired.has(before.entry)) return;
    if (!entry) this.#ended.set(id, before.entry);
    this.#scheduleClose(before.entry);
  }

  retire(entries: AgentEntry[]): void {
    if (entries.length === 0) return;
    for (const entry of entries) {
      entry.retire();
      this.#scheduleClose(entry);
    }
    this.#adoptWaiting(entries).catch((error: unknown) => this.#options.log("warn", messageOf(error)));
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.#retired.keys()].map((entry) => this.#closeEntry(entry)));
  }

  async #adoptWaiting(entries: AgentEntry[]): Promise<void> {
    for (const { id, handoff } of await this.#options.waitingTasks()) {
      const entry = entries.find(({ name }) => name === handoff?.agent);
      if (handoff && entry && !this.#work.has(id)) this.#work.set(id, { entry, handoff: handoff.number });
    }
  }

  /** A task that began here may end on another node. */
  async #forgetEnded(tasks: SharedTasks): Promise<void> {
    const known = [...this.#work];
    const phases = await tasks.phases(known.map(([id]) => id));
    for (const [id, { entry }] of known) {
      if ((phases.get(id) ?? "ended") !== "ended") continue;
      this.#work.delete(id);
      if (this.#retired.has(entry)) this.#scheduleClose(entry);
    }
  }

  #scheduleClose(entry: AgentEntry): void {
    clearTimeout(this.#retired.get(entry));
    const closeIfIdle = () => {
      if ([...this.#work.values()].some((work) => work.entry === entry)) return;
      this.#closeEntry(entry).catch((error: unknown) => this.#options.log("warn", messageOf(error)));
    };
    this.#retired.set(entry, setTimeout(closeIfIdle, LINGER_MS));
  }

  async #closeEntry(entry: AgentEntry): Promise<void> {
    clearTimeout(this.#retired.get(entry));
    this.#retired.delete(entry);
    for (const [task, retired] of this.#ended) if (retired === entry) this.#ended.delete(task);
    // A program's own adapter may still be in use under the new settings.
    if (this.#options.current(entry.name)?.agent !== entry.agent) await entry.close();
  }
}
