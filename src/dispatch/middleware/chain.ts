import { STATE } from "../../../protocol/a2a/model.ts";
import { WaybillError } from "../../../protocol/errors.ts";
import type { Reported } from "../../tasks/events.ts";
import type { TaskRecord } from "../../tasks/task.ts";
import { type Load, loadFor, wholeOf } from "../handoff/payload.ts";
import { ResultCache } from "./cache.ts";
import { type Deliver, Passage, type PassageOptions } from "./run.ts";

interface Trip {
  task: TaskRecord;
  agent: string;
  signal: AbortSignal;
}

/** Takes handoffs through the middleware and the cache. Where there is neither, it stays out of their way. */
export class Passages {
  readonly #options: PassageOptions;
  readonly #cache: ResultCache;
  /** By task, those that wait for their agent's next poll. */
  readonly #paused = new Map<string, Passage>();

  constructor(options: PassageOptions) {
    this.#options = options;
    this.#cache = new ResultCache(options.settings, options.roster);
  }

  /** `deliver` seals, records and sends a load, and gives the agent's cleared reports. */
  send(trip: Trip, load: Load, deliver: Deliver): ReturnType<Deliver> | AsyncIterable<Reported> {
    const { task, agent } = trip;
    const cache = this.#cache.middlewareFor(task, agent, load);
    if (!cache && this.#options.chain.length === 0) return deliver(load);
    return this.#follow(new Passage({ task, agent, load, cache, isResumed: false }, this.#options), trip, deliver);
  }

  /** The middleware that began a handoff sees its end. If that went with its process, it is run anew. */
  resume(trip: Trip, reports: AsyncIterable<Reported>): AsyncIterable<Reported> {
    const { task, agent } = trip;
    const paused = this.#paused.get(task.id);
    if (!paused && this.#options.chain.length === 0) return reports;
    this.#paused.delete(task.id);
    const passage = paused ?? new Passage({ task, agent, load: this.#sentTo(trip), isResumed: true }, this.#options);
    return this.#follow(passage, trip, async () => reports);
  }

  /** Hears of each task as it is stored. One that this process has let go of is given as its id alone. */
  observe(task: TaskRecord | string): void {
    if (this.#paused.size === 0) return;
    if (typeof task === "string") this.#abandon(task, new WaybillError("SHUTTING_DOWN", "The gateway let go of it."));
    else if (task.phase !== "sent" && task.phase !== "polling") {
      const code = task.status.state === STATE.canceled ? "CANCELED" : (task.error?.code ?? "OUTCOME_UNKNOWN");
      this.#abandon(task.id, new WaybillError(code, "The handoff was given up."));
    }
  }

  close(): void {
    for (const id of this.#paused.keys()) this.observe(id);
  }

  async *#follow(passage: Passage, { task, signal }: Trip, deliver: Deliver): AsyncGenerator<Reported> {
    try {
      yield* passage.follow(deliver, signal);
    } finally {
      if (passage.isPaused && signal.aborted) passage.abandon(signal.reason);
      else if (passage.isPaused) this.#paused.set(task.id, passage);
    }
  }

  #abandon(id: string, reason: WaybillError): void {
    this.#paused.get(id)?.abandon(reason);
    this.#paused.delete(id);
  }

  /** The load as it was before any middleware. The agent may have changed its skills since, or have left. */
  #sentTo({ task, agent }: Trip): Load {
    const listing = this.#options.roster.catalog.get(agent);
    try {
      const load = listing && loadFor(task, listing);
      if (load && !("question" in load)) return load;
    } catch (error) {
      if (!(error instanceof WaybillError)) throw error;
    }
    return { offer: undefined, ...wholeOf(task, task.turns.length) };
  }
}
