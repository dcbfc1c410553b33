import { isSettled } from "../../../protocol/a2a/model.ts";
import { hasCode, messageOf, WaybillError } from "../../../protocol/errors.ts";
import type { Handoffs } from "../../dispatch/handoff/send.ts";
import type { Log } from "../../io/log.ts";
import type { Leases } from "../cluster/leases.ts";
import type { Effect, Reported } from "../events.ts";
import type { TaskRecord } from "../task.ts";
import type { Drain } from "./drain.ts";
import type { Host, LiveTask } from "./live-task.ts";

/** How many unstored reports an agent may be ahead before we stop reading from it. */
const MOST_BACKLOG = 256;

export interface RunsOptions {
  handoffs: Handoffs;
  drain: Drain;
  /** Only on a store that is shared. */
  leases: Leases | undefined;
  dropped: Host["dropped"];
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
    const { handoffs, drain, leases, dropped, isClosed, log } = this.#options;
    if (effect.type === "stop") {
      const stopping = handoffs.stop(live.task, effect.work).catch((error) => {
        log("warn", `Could not cancel work: ${messageOf(error)}`, { agent: effect.work.agent, task: live.task.id });
      });
      drain.include(stopping);
      return;
    }
    // Events that came while this one was being stored may have overtaken it.
    const { phase } = live.task;
    if (isClosed() || (effect.type === "send" ? phase !== "queued" : phase !== "sent" && phase !== "waiting")) return;
    live.leave();
    const run = new AbortController();
    live.run = run;
    const assure = leases && (() => leases.sure(run.signal));
    const reports =
      effect.type === "resume"
        ? handoffs.resume(live.task, { signal: run.signal, assure })
        : handoffs.send(live.task, {
            signal: run.signal,
            assure,
            onWait: () => live.apply({ type: "queued" }),
            record: (sent, prepared) => {
              if (live.run === run && drain.defers(live)) {
                live.leave();
                dropped(live);
                drain.handOn(live);
              }
              run.signal.throwIfAborted();
              if (live.task.phase !== "queued") throw endOf(live.task);
              live.apply({ type: "handed-off", ...sent }, prepared);
              return live.storedAtLast();
            },
          });
    void this.#follow(live, run, reports);
  }

  /** Feeds an agent's reports to its task, until its turn is over. */
  async #follow(live: LiveTask, run: AbortController, reports: Promise<AsyncIterable<Reported>>): Promise<void> {
    const { handoffs, leases } = this.#options;
    const isCurrent = () => live.run === run && !run.signal.aborted;
    try {
      for await (const event of await reports) {
        if (leases && !leases.areSure) await leases.sure(run.signal);
        // This report may bring the id that the agent needs to stop, so its adapter must hear of the end now.
        if (live.task.phase === "ended") run.abort(endOf(live.task));
        if (!isCurrent()) return;
        live.apply(event);
        if (event.report.status && isSettled(event.report.status.state)) return;
        // While the store is away, this rejects and the backlog is bounded by `limits.replyBytes` alone.
        if (live.backlog >= MOST_BACKLOG) await live.stored().catch(() => {});
      }
      if (isCurrent()) live.apply({ type: "paused" });
    } catch (error) {
      if (hasCode(error, "QUEUE_FULL") && live.task.sequence === 0) live.drop(error);
      else if (isCurrent()) live.apply(handoffs.failure(live.task, error));
    } finally {
      if (live.run === run) live.run = undefined;
      live.releaseIfIdle();
    }
  }
}

export function endOf({ error }: TaskRecord): WaybillError {
  return new WaybillError(error?.code === "TIMEOUT" ? "TIMEOUT" : "CANCELED", "The task has ended.");
}
