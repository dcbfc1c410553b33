import { isSettled } from "../../../protocol/a2a/model.ts";
import { hasCode, messageOf, WaybillError } from "../../../protocol/errors.ts";
import { sleepUnlessAborted } from "../../../protocol/timers.ts";
import type { Log } from "../../io/log.ts";
import type { Leases } from "../cluster/leases.ts";
import type { Dispatcher, Run } from "../dispatcher.ts";
import type { Effect, HandedOff, Reported, Wait } from "../events.ts";
import type { PreparedHandoff } from "../store.ts";
import type { TaskRecord } from "../task.ts";
import type { Drain } from "./drain.ts";
import { type Host, type LiveTask, STORE_RETRY_MS } from "./live-task.ts";

/** How many unstored reports an agent may be ahead before we stop reading from it. */
const MAX_BACKLOG = 256;

export interface RunsOptions {
  dispatcher(): Dispatcher;
  drain: Drain;
  /** Undefined unless the store is shared. */
  leases: Leases | undefined;
  /** The tasks that wait for a slot. They have no run, and need not be in memory. */
  parked: Set<string>;
  released: Host["released"];
  isClosed(): boolean;
  log: Log;
}

/** Carries out the effects of stored events: the conversations with agents. */
export class Runs {
  readonly #options: RunsOptions;

  constructor(options: RunsOptions) {
    this.#options = options;
  }

  perform(live: LiveTask, effect: Effect): void {
    const { dispatcher, drain, isClosed, log } = this.#options;
    const { task } = live;
    if (effect.type === "stop") {
      const stopping = dispatcher()
        .stop(task, effect.work)
        .catch((error) =>
          log("warn", `Could not cancel work: ${messageOf(error)}`, { agent: effect.work.agent, task: task.id }),
        );
      drain.include(stopping);
      return;
    }
    // Events that came while this one was being stored may have overtaken it.
    const { phase } = task;
    if (isClosed() || (effect.type === "send" ? phase !== "queued" : phase !== "sent" && phase !== "waiting")) return;
    this.#options.parked.delete(task.id);
    live.leave();
    const controller = new AbortController();
    live.run = controller;
    const run = new LiveRun(live, controller.signal, this.#options);
    void this.#follow(live, controller, effect.type === "send" ? dispatcher().send(run) : dispatcher().resume(run));
  }

  /** Feeds an agent's reports to its task, until its turn is over. */
  async #follow(live: LiveTask, run: AbortController, reports: Promise<AsyncIterable<Reported>>): Promise<void> {
    const { dispatcher, leases } = this.#options;
    const isCurrent = () => live.run === run && !run.signal.aborted;
    try {
      for await (const event of await reports) {
        if (leases && !leases.areConfirmed) await leases.confirmed(run.signal);
        // The report may bring the id that a cancel needs, so the adapter must learn now that the task has ended.
        if (live.task.phase === "ended") run.abort(endOf(live.task));
        if (!isCurrent()) return;
        live.apply(event);
        if (event.report.status && isSettled(event.report.status.state)) return;
        // While the store is down, this rejects, and only `limits.replyBytes` bounds the backlog.
        if (live.backlog >= MAX_BACKLOG) await live.stored().catch(() => {});
        // An agent is not read while its task has outgrown its share of memory.
        const { artifacts, metadata, status } = event.report;
        const room = (artifacts ?? metadata ?? status?.parts) && live.footprint.hold.reserve(0, "reply", run.signal);
        if (room) await room;
      }
      if (isCurrent()) live.apply({ type: "paused" });
    } catch (error) {
      // A task that is not stored yet is refused, and its caller tries again. One that is waits for the store.
      if (live.task.sequence === 0 && hasCode(error, "QUEUE_FULL", "STORE_UNAVAILABLE")) live.drop(error);
      else if (live.task.phase === "queued" && hasCode(error, "STORE_UNAVAILABLE")) {
        await sleepUnlessAborted(STORE_RETRY_MS, run.signal);
        if (isCurrent()) this.perform(live, { type: "send" });
      } else if (isCurrent()) live.apply(dispatcher().failure(live.task, error));
    } finally {
      if (live.run === run) live.run = undefined;
      live.unloadIfIdle();
    }
  }
}

class LiveRun implements Run {
  readonly task: TaskRecord;
  readonly signal: AbortSignal;
  readonly #live: LiveTask;
  readonly #options: RunsOptions;

  constructor(live: LiveTask, signal: AbortSignal, options: RunsOptions) {
    this.task = live.task;
    this.signal = signal;
    this.#live = live;
    this.#options = options;
  }

  queue(): unknown {
    if (this.signal.aborted) return this.signal.reason;
    this.#options.parked.add(this.task.id);
    this.#live.apply({ type: "queued" });
    this.#live.leave();
    return this.signal.reason;
  }

  suspend(wait: Wait): unknown {
    if (!this.signal.aborted) this.#live.apply({ type: "suspended", wait });
    return this.signal.reason ?? endOf(this.#live.task);
  }

  record(handedOff: Omit<HandedOff, "type">, prepared: PreparedHandoff | undefined): Promise<unknown> {
    const live = this.#live;
    const { drain, released } = this.#options;
    if (live.run?.signal === this.signal && drain.defers(live)) {
      live.leave();
      released(live.task.id);
      drain.handOn(live);
    }
    this.signal.throwIfAborted();
    if (live.task.phase !== "queued") throw endOf(live.task);
    live.apply({ type: "handed-off", ...handedOff }, prepared);
    return live.storedEventually();
  }

  confirm(): Promise<void> | undefined {
    this.signal.throwIfAborted();
    return this.#options.leases?.confirmed(this.signal);
  }
}

export function endOf({ error }: TaskRecord): WaybillError {
  return new WaybillError(error?.code === "TIMEOUT" ? "TIMEOUT" : "CANCELED", "The task has ended.");
}
