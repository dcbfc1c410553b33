import { isInterrupted, isSettled, type Part, STATE, type TaskState } from "../../protocol/a2a/model.ts";
import { type ErrorCode, hasCode, WaybillError } from "../../protocol/errors.ts";
import { KEY } from "../../protocol/metadata.ts";
import type { Cleared, Content } from "../boundary/boundary.ts";
import type { Finding } from "../boundary/sweep.ts";
import type { Remote, Report } from "../handoff/agent.ts";
import { outputOf } from "../handoff/brief.ts";
import { pause } from "../pause.ts";
import { Channel } from "../tasks/channel.ts";
import type { Children, Order } from "../tasks/children.ts";
import type { Update } from "../tasks/events.ts";
import type { TaskRecord } from "../tasks/task.ts";
import type { Watch } from "../tasks/watch.ts";
import type { Conductor } from "./conductor.ts";

/** Refusals that time mends. The team's deadline ends the wait. */
const PASSING: ErrorCode[] = ["RATE_LIMITED", "QUEUE_FULL", "STORE_UNAVAILABLE", "SLOW_READER", "SHUTTING_DOWN"];

export interface StepOrder extends Order {
  /** Whether the step's chunks and progress are kept from the caller. */
  isQuiet?: boolean;
}

/** A step that has ended, asks a question, or was refused. */
export interface Settled {
  state: TaskState;
  /** Its output, if it completed. Else its question, or why it failed. */
  parts: Part[];
  error?: { code: ErrorCode; reason?: string };
  /** Missing where it was refused before it became a task. */
  task?: TaskRecord;
  /** The ids that its artifacts have in the team's task. */
  artifacts: string[];
}

/** A step under way. */
export interface Started {
  /** Its task. Missing where it was refused. */
  id?: string;
  settled: Promise<Settled>;
}

export interface CrewOptions {
  task: TaskRecord;
  children: Children;
  request: Cleared<Content>;
  /** `taskId` names this try of the task. `state` says which step has asked, and in which turn. */
  remote: Remote & { taskId: string };
  signal: AbortSignal;
}

/** The tasks under one task, as its conductor sees them for the length of one run. */
export class Crew {
  readonly task: TaskRecord;
  /** What the caller first asked, as far as the conductor's own policy lets it through. */
  readonly request: Cleared<Content>;
  /** Aborted once this run is over, for whatever reason. */
  readonly signal: AbortSignal;
  readonly #options: CrewOptions;
  readonly #over = new AbortController();
  readonly #reports: Channel<Report>;
  readonly #findings = new Map<string, Finding[]>();

  constructor(options: CrewOptions) {
    this.#options = options;
    this.task = options.task;
    this.request = options.request;
    this.signal = this.#over.signal;
    this.#reports = new Channel(options.signal);
  }

  /** Runs a conductor, until it is done or a step's question must go to the caller. */
  async *follow(conductor: Conductor): AsyncGenerator<Report> {
    this.#passAnswer()
      .then(() => conductor.conduct(this))
      .then(
        (report) => this.#close({ ...report, stripped: [...this.#findings.values()].flat() }),
        (error: unknown) => this.#reports.fail(error),
      );
    try {
      yield* this.#reports;
    } finally {
      this.#over.abort(new WaybillError("CANCELED", "The run is over."));
    }
  }

  /** Tells the caller something. */
  report(report: Report): void {
    this.#reports.push(report);
  }

  /** Runs a step to its end. Its questions go to the caller. */
  async run(order: StepOrder): Promise<Settled> {
    const settled = await (await this.start(order)).settled;
    return isInterrupted(settled.state) ? this.ask(settled) : settled;
  }

  /** Starts a step, or finds the one that an earlier run started. It resolves once the step is on record. */
  async start(order: StepOrder): Promise<Started> {
    const { children, remote } = this.#options;
    try {
      const watch = await this.#patiently(() => children.start(this.task, remote.taskId, order));
      const settled = this.#watch(order, watch);
      // A fork that has what it needs never looks at the rest.
      settled.catch(() => {});
      return { id: watch.task.id, settled };
    } catch (error) {
      if (this.signal.aborted || !(error instanceof WaybillError)) throw error;
      const { code, reason, message } = error;
      const refused = { state: STATE.rejected, parts: [{ text: message }], error: { code, reason }, artifacts: [] };
      return { settled: Promise.resolve(refused) };
    }
  }

  /** Puts a step's question to the caller. That ends this run: the answer begins the next. */
  async ask({ task: step, state, parts }: Settled): Promise<never> {
    const remote = { ...this.#options.remote, state: { asking: step?.id, turn: this.task.turns.length } };
    this.#close({
      remote,
      status: { state, parts, metadata: step?.status.message?.metadata },
      metadata: step?.metadata,
    });
    throw new WaybillError("CANCELED", "The run is over.");
  }

  async cancel({ id }: Started): Promise<void> {
    if (id !== undefined) await this.#patiently(() => this.#options.children.cancel(id));
  }

  #close(report: Report): void {
    this.#reports.push(report);
    this.#reports.end();
  }

  async #passAnswer(): Promise<void> {
    const { asking, turn } = this.#options.remote.state ?? {};
    if (typeof asking !== "string" || turn === this.task.turns.length) return;
    await this.#patiently(() => this.#options.children.answer(this.task, asking));
  }

  async #watch(order: StepOrder, first: Watch): Promise<Settled> {
    const { id } = first.task;
    let unread: Watch | undefined = first;
    let task = first.task;
    do {
      task = await this.#patiently(async () => {
        const watch = unread ?? (await this.#options.children.watch(this.task, id));
        unread = undefined;
        return this.#relay(order, watch);
      });
    } while (!isSettled(task.status.state));

    const { state, message } = task.status;
    const inherited = this.task.turns.flatMap((turn) => turn.findings);
    const own = task.turns.flatMap((turn) => turn.findings).filter((found) => !inherited.some(isSame(found)));
    this.#findings.set(id, [...own, ...task.findings]);
    const parts = state === STATE.completed ? outputOf(task) : (message?.parts ?? []);
    const artifacts = order.isQuiet ? [] : task.artifacts.map(({ artifactId }) => `${order.step}/${artifactId}`);
    return { state, parts, error: task.error, task, artifacts };
  }

  /** Passes on what a step has made and goes on to make. Whatever the team's task has already changes nothing. */
  async #relay(order: StepOrder, watch: Watch): Promise<TaskRecord> {
    const close = () => watch.close();
    const pass = (update: Update) => order.isQuiet || this.#pass(order, update);
    this.signal.addEventListener("abort", close);
    try {
      this.signal.throwIfAborted();
      for (const artifact of watch.task.artifacts) pass({ artifact });
      if (isSettled(watch.task.status.state)) return watch.task;
      for await (const { update } of watch) {
        pass(update);
        if ("status" in update && isSettled(update.status.state)) break;
      }
      return watch.task;
    } finally {
      this.signal.removeEventListener("abort", close);
      close();
    }
  }

  #pass({ step, target }: Order, update: Update): void {
    if ("artifact" in update) {
      const { artifactId, metadata } = update.artifact;
      const source = { [KEY.source]: target.agent };
      const artifact = {
        ...update.artifact,
        artifactId: `${step}/${artifactId}`,
        metadata: { ...metadata, ...source },
      };
      this.report({ artifacts: [{ ...update, artifact }] });
    } else if (update.status.state === STATE.working && update.status.message) {
      const { parts, metadata } = update.status.message;
      this.report({ status: { state: STATE.working, parts, metadata: { ...metadata, [KEY.source]: target.agent } } });
    }
  }

  async #patiently<T>(work: () => Promise<T>): Promise<T> {
    for (;;) {
      this.signal.throwIfAborted();
      try {
        return await work();
      } catch (error) {
        if (!hasCode(error, ...PASSING)) throw error;
        await pause((error.retryAfter ?? 0) * 1000, this.signal);
      }
    }
  }
}

const isSame = (one: Finding) => (other: Finding) => one.path === other.path && one.rule === other.rule;
