import { messageOf } from "../../protocol/errors.ts";
import type { Ledgers } from "../io/documents.ts";
import type { Log } from "../io/log.ts";
import type { Commons } from "../io/sync.ts";
import type { TaskRecord } from "../tasks/task.ts";
import type { AgentEntry } from "./entry.ts";

/** A task that ends may yet have to cancel its work, and an inquiry may be under way. */
const LINGER_MS = 10_000;

export interface RetirementOptions {
  current(name: string): AgentEntry | undefined;
  /** The stored tasks that wait for an answer, which this process may never have seen. */
  waitingTasks(): Promise<TaskRecord[]>;
  commons?: Commons;
  log: Log;
}

/** Keeps an agent that was removed or replaced for as long as a task has work there. */
export class Retirement {
  readonly #options: RetirementOptions;
  readonly #work = new Map<string, { registration: AgentEntry; handoff: number }>();
  readonly #retired = new Set<AgentEntry>();
  /** Where ended tasks had their work, if that agent is retired. */
  readonly #ended = new Map<string, AgentEntry>();
  readonly #timers = new Map<AgentEntry, ReturnType<typeof setTimeout>>();

  constructor(options: RetirementOptions) {
    const { commons } = options;
    this.#options = options;
    commons?.tidy(() => this.#forgetEnded(commons.ledgers));
  }

  /** The agent of a name that has a task's work. Without one, the present agent, or else the last that left. */
  find(name: string, task?: string): AgentEntry | undefined {
    const own = task === undefined ? undefined : (this.#work.get(task)?.registration ?? this.#ended.get(task));
    if (own?.name === name) return own;
    return this.#options.current(name) ?? [...this.#retired].findLast((retired) => retired.name === name);
  }

  observe({ id, phase, handoff, conversation }: TaskRecord): void {
    const before = this.#work.get(id);
    if (!handoff || (phase !== "ended" && before?.handoff === handoff.number)) return;
    const registration = phase !== "ended" && this.find(handoff.agent, conversation && id);
    if (registration) this.#work.set(id, { registration, handoff: handoff.number });
    else this.#work.delete(id);
    if (!before || !this.#retired.has(before.registration)) return;
    if (!registration) this.#ended.set(id, before.registration);
    this.#linger(before.registration);
  }

  retire(registrations: AgentEntry[]): void {
    if (registrations.length === 0) return;
    for (const registration of registrations) {
      registration.retire();
      this.#retired.add(registration);
      this.#linger(registration);
    }
    this.#adoptWaiting(registrations).catch((error: unknown) => this.#options.log("warn", messageOf(error)));
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.#retired].map((registration) => this.#dismiss(registration)));
  }

  async #adoptWaiting(registrations: AgentEntry[]): Promise<void> {
    for (const { id, handoff } of await this.#options.waitingTasks()) {
      const registration = registrations.find(({ name }) => name === handoff?.agent);
      if (handoff && registration && !this.#work.has(id)) this.#work.set(id, { registration, handoff: handoff.number });
    }
  }

  /** A task that began here may end on another node. */
  async #forgetEnded(ledgers: Ledgers): Promise<void> {
    const known = [...this.#work];
    const phases = await ledgers.phases(known.map(([id]) => id));
    for (const [id, { registration }] of known) {
      if ((phases.get(id) ?? "ended") !== "ended") continue;
      this.#work.delete(id);
      if (this.#retired.has(registration)) this.#linger(registration);
    }
  }

  #linger(registration: AgentEntry): void {
    clearTimeout(this.#timers.get(registration));
    const dismissIfIdle = () => {
      if ([...this.#work.values()].some((work) => work.registration === registration)) return;
      this.#dismiss(registration).catch((error: unknown) => this.#options.log("warn", messageOf(error)));
    };
    this.#timers.set(registration, setTimeout(dismissIfIdle, LINGER_MS));
  }

  async #dismiss(registration: AgentEntry): Promise<void> {
    clearTimeout(this.#timers.get(registration));
    this.#timers.delete(registration);
    this.#retired.delete(registration);
    for (const [task, its] of this.#ended) if (its === registration) this.#ended.delete(task);
    // A program's own adapter may serve on under new settings.
    if (this.#options.current(registration.name)?.agent !== registration.agent) await registration.close();
  }
}
