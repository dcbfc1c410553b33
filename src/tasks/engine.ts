import { isSettled } from "../../protocol/a2a/model.ts";
import { hasCode, messageOf, WaybillError } from "../../protocol/errors.ts";
import type { Handoffs } from "../handoff/handoffs.ts";
import type { Log } from "../log.ts";
import type { Settings } from "../settings.ts";
import { Drain } from "./drain.ts";
import type { Effect, Reported } from "./events.ts";
import { type Host, LiveTask, replay, STORE_RETRY_MS } from "./live-task.ts";
import { Outage } from "./outage.ts";
import type { Scheduler } from "./scheduler.ts";
import type { Store } from "./store.ts";
import { type TaskRecord, wakeTime } from "./task.ts";
import type { Watch } from "./watch.ts";

/** How many unstored reports an agent may be ahead before we stop reading from it. */
const MOST_BACKLOG = 256;

export interface EngineOptions {
  settings(): Settings;
  store: Store;
  scheduler: Scheduler;
  handoffs: Handoffs;
  outbox: Host["outbox"];
  decide: Host["decide"];
  /** Hears of each task as it is stored. One that is given up without a write is given as its id alone. */
  observe(task: TaskRecord | string): void;
  log: Log;
}

/** Keeps tasks moving: applies their events, and carries out the effects. */
export class Engine {
  readonly #options: EngineOptions;
  readonly #host: Host;
  readonly #drain: Drain;
  readonly #live = new Map<string, LiveTask>();
  readonly #loading = new Map<string, Promise<LiveTask | undefined>>();
  #closed = false;

  constructor(options: EngineOptions) {
    const { settings, store, scheduler, outbox, decide, log } = options;
    this.#options = options;
    this.#drain = new Drain(settings);
    const observe = (task: TaskRecord | string) => {
      options.observe(task);
      this.#drain.observe(task);
    };
    this.#host = {
      store,
      outage: new Outage(store, log),
      outbox,
      decide,
      dropped: (live) => observe(live.task.id),
      holder: crypto.randomUUID(),
      committed: (live, effects, jobs) => {
        observe(live.task);
        scheduler.wakeAt(wakeTime(live.task));
        for (const job of jobs) scheduler.wakeAt(job.wakeAt);
        if (live.task.phase === "ended") {
          live.run?.abort(endOf(live.task));
          scheduler.ended(Date.parse(live.task.status.timestamp));
        }
        for (const effect of effects) this.#perform(live, effect);
      },
      released: (live) => this.#live.get(live.task.id) === live && this.#live.delete(live.task.id),
    };
  }

  /** Starts a new task. It is first stored together with its handoff, and this resolves once it is. */
  async start(task: TaskRecord): Promise<Watch> {
    const refusal = await this.#host.outage.refusal();
    if (this.#closed || (this.#drain.hasBegun && task.parent === undefined)) throw shuttingDown();
    if (refusal) throw refusal;
    const live = new LiveTask(this.#host, task);
    this.#live.set(task.id, live);
    this.#perform(live, { type: "send" });
    return live.watch();
  }

  /** Why new tasks are refused, if they are. */
  async refusal(): Promise<WaybillError | undefined> {
    return this.#closed || this.#drain.hasBegun ? shuttingDown() : this.#host.outage.refusal();
  }

  /** Works on a task, loading it if need be. Gives nothing if there is none. */
  async use<T>(id: string, work: (live: LiveTask) => T): Promise<Awaited<T> | undefined> {
    const found = this.#live.get(id) ?? (await this.#load(id));
    if (this.#closed) throw shuttingDown();
    if (!found) return undefined;
    const live = this.#live.get(id) ?? found;
    this.#live.set(id, live);
    try {
      return await work(live);
    } finally {
      live.releaseIfIdle();
    }
  }

  /** A task's latest durable state. */
  async read(id: string): Promise<TaskRecord | undefined> {
    const live = this.#live.get(id);
    const current = live?.isStalled ? undefined : await live?.stored().catch(() => undefined);
    if (current) return current;
    const stored = await this.#options.store.load(id);
    return stored && replay(stored);
  }

  async wake(id: string): Promise<void> {
    await this.use(id, (live) => {
      if (!live.isStalled) live.apply({ type: "woke" });
      return live.stored();
    });
  }

  /** Takes over the tasks that an earlier process left running. Loading one is all that it takes. */
  async recover(): Promise<void> {
    try {
      const orphans = await this.#options.store.orphans(this.#host.holder);
      // Those at work take their seats back before those that wait are given any.
      for (const isQueued of [false, true]) {
        const ids = orphans.filter(({ phase }) => (phase === "queued") === isQueued).map(({ id }) => id);
        await Promise.all(ids.map((id) => this.use(id, (live) => live.stored())));
      }
    } catch (error) {
      if (this.#closed) return;
      if (!hasCode(error, "STORE_UNAVAILABLE")) throw error;
      // A gateway that starts on a full disk serves reads, and takes over once there is room.
      this.#host.outage.failed(error);
      setTimeout(() => this.#closed || this.recover(), STORE_RETRY_MS);
    }
  }

  /** Refuses new tasks, and waits for the work that `close` would lose or that a caller waits on. */
  drain(): Promise<void> {
    return this.#drain.wait(this.#live);
  }

  /** Lets go of every task. Agents work on, and the next process finds their work again. */
  async close(): Promise<void> {
    this.#closed = true;
    await Promise.allSettled([...this.#live.values()].filter((live) => live.backlog > 0).map((live) => live.stored()));
    for (const live of this.#live.values()) live.drop(shuttingDown());
  }

  #load(id: string): Promise<LiveTask | undefined> {
    const loading = this.#loading.get(id) ?? this.#revive(id).finally(() => this.#loading.delete(id));
    this.#loading.set(id, loading);
    return loading;
  }

  async #revive(id: string): Promise<LiveTask | undefined> {
    const { store, holder } = this.#host;
    let stored = await store.load(id);
    const orphaned = stored?.holder !== undefined && stored.holder !== holder;
    if (orphaned) {
      await store.claim(id, holder);
      stored = await store.load(id);
    }
    if (!stored) return undefined;
    const live = new LiveTask(this.#host, replay(stored), stored);
    if (orphaned) live.apply({ type: "recovered" });
    return live;
  }

  #perform(live: LiveTask, effect: Effect): void {
    const { handoffs, log } = this.#options;
    if (effect.type === "stop") {
      const stopping = handoffs.stop(live.task, effect.work).catch((error) => {
        log("warn", `Could not cancel work: ${messageOf(error)}`, { agent: effect.work.agent, task: live.task.id });
      });
      this.#drain.include(stopping);
      return;
    }
    // Events that came while this one was being stored may have overtaken it.
    const { phase } = live.task;
    if (this.#closed || (effect.type === "send" ? phase !== "queued" : phase !== "sent" && phase !== "waiting")) return;
    live.leave();
    const run = new AbortController();
    live.run = run;
    const reports =
      effect.type === "resume"
        ? handoffs.resume(live.task, run.signal)
        : handoffs.send(live.task, {
            signal: run.signal,
            onWait: () => live.apply({ type: "queued" }),
            record: (sent, papers) => {
              if (live.run === run && this.#drain.defers(live)) {
                live.leave();
                this.#host.dropped(live);
              }
              run.signal.throwIfAborted();
              if (live.task.phase !== "queued") throw endOf(live.task);
              live.apply({ type: "handed-off", ...sent }, papers);
              return live.storedAtLast();
            },
          });
    void this.#follow(live, run, reports);
  }

  /** Feeds an agent's reports to its task, until its turn is over. */
  async #follow(live: LiveTask, run: AbortController, reports: Promise<AsyncIterable<Reported>>): Promise<void> {
    const isCurrent = () => live.run === run && !run.signal.aborted;
    try {
      for await (const event of await reports) {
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
      else if (isCurrent()) live.apply(this.#options.handoffs.failure(live.task, error));
    } finally {
      if (live.run === run) live.run = undefined;
      live.releaseIfIdle();
    }
  }
}

function endOf({ error }: TaskRecord): WaybillError {
  return new WaybillError(error?.code === "TIMEOUT" ? "TIMEOUT" : "CANCELED", "The task has ended.");
}

function shuttingDown(): WaybillError {
  return new WaybillError("SHUTTING_DOWN", "The gateway is shutting down. Try again shortly.", { retryAfter: 1 });
}
