import { STATE } from "../../../protocol/a2a/model.ts";
import { WaybillError } from "../../../protocol/errors.ts";
import type { Reported } from "../../tasks/events.ts";
import type { TaskRecord } from "../../tasks/task.ts";
import { type Payload, payloadFor, wholeOf } from "../handoff/payload.ts";
import { ResultCache } from "./cache.ts";
import { type Deliver, type MiddlewareOptions, MiddlewareRun } from "./run.ts";

interface HandoffRef {
  task: TaskRecord;
  agent: string;
  signal: AbortSignal;
}

/** Takes handoffs through the middleware and the cache. Where there is neither, it stays out of their way. */
export class MiddlewareChain {
  readonly #options: MiddlewareOptions;
  readonly #cache: ResultCache;
  /** By task, those that wait for their agent's next poll. */
  readonly #paused = new Map<string, MiddlewareRun>();

  constructor(options: MiddlewareOptions) {
    this.#options = options;
    this.#cache = new ResultCache(options.settings, options.directory);
  }

  /** `deliver` seals, records and sends a load, and gives the agent's cleared reports. */
  send(trip: HandoffRef, payload: Payload, deliver: Deliver): ReturnType<Deliver> | AsyncIterable<Reported> {
    const { task, agent } = trip;
    const cache = this.#cache.middlewareFor(task, agent, payload);
    if (!cache && this.#options.chain.length === 0) return deliver(payload);
    return this.#follow(
      new MiddlewareRun({ task, agent, payload, cache, isResumed: false }, this.#options),
      trip,
      deliver,
    );
  }

  /** The middleware that began a handoff sees its end. If that went with its process, it is run anew. */
  resume(trip: HandoffRef, reports: AsyncIterable<Reported>): AsyncIterable<Reported> {
    const { task, agent } = trip;
    const paused = this.#paused.get(task.id);
    if (!paused && this.#options.chain.length === 0) return reports;
    this.#paused.delete(task.id);
    const run =
      paused ?? new MiddlewareRun({ task, agent, payload: this.#sentTo(trip), isResumed: true }, this.#options);
    return this.#follow(run, trip, async () => reports);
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

  async *#follow(run: MiddlewareRun, { task, signal }: HandoffRef, deliver: Deliver): AsyncGenerator<Reported> {
    try {
      yield* run.follow(deliver, signal);
    } finally {
      if (run.isPaused && signal.aborted) run.abandon(signal.reason);
      else if (run.isPaused) this.#paused.set(task.id, run);
    }
  }

  #abandon(id: string, reason: WaybillError): void {
    this.#paused.get(id)?.abandon(reason);
    this.#paused.delete(id);
  }

  /** The load as it was before any middleware. The agent may have changed its skills since, or have left. */
  #sentTo({ task, agent }: HandoffRef): Payload {
    const listing = this.#options.directory.catalog.get(agent);
    try {
      const payload = listing && payloadFor(task, listing);
      if (payload && !("question" in payload)) return payload;
    } catch (error) {
      if (!(error instanceof WaybillError)) throw error;
    }
    return { offer: undefined, ...wholeOf(task, task.turns.length) };
  }
}
