import { isSettled, type Task } from "../../protocol/a2a/model.ts";
import { hasCode, WaybillError } from "../../protocol/errors.ts";
import { toJson } from "../../protocol/json-text/number.ts";
import { KEY } from "../../protocol/metadata.ts";
import { withTimeout } from "../../protocol/timers.ts";
import type { Caller } from "../auth/callers/caller.ts";
import { Grants } from "../auth/callers/grants.ts";
import type { Keyring } from "../auth/keys/keyring.ts";
import { release } from "../boundary/markers/held.ts";
import { InFlight } from "../io/in-flight.ts";
import type { MemoryBudget } from "../io/memory/budget.ts";
import { overBudget } from "../io/memory/budget.ts";
import type { Hold } from "../io/memory/hold.ts";
import { weightOf } from "../io/memory/weight.ts";
import type { Vault } from "../io/vault.ts";
import type { Settings } from "../settings.ts";
import type { Engine } from "../tasks/engine/engine.ts";
import type { Plan } from "../tasks/engine/live-task.ts";
import type { ReadOptions, TaskPage } from "../tasks/engine/reader.ts";
import type { TaskEvent } from "../tasks/events.ts";
import { accountOf } from "../tasks/footprint.ts";
import type { TaskQuery, TaskStore } from "../tasks/store.ts";
import type { PushTarget, TaskRecord, Turn } from "../tasks/task.ts";
import { taskView, updateView, type ViewOptions } from "../tasks/view.ts";
import type { TaskStep, Watch } from "../tasks/watch.ts";
import { asAnswerTo } from "./handover/delegations.ts";
import type { Intake, Submission } from "./intake.ts";
import { concealStep, concealTask } from "./peers/concealment.ts";
import { giveReceipt, type ShownReply } from "./receipts/give.ts";
import type { Sender, StartTask, SubmitStep } from "./steps.ts";

/** A task is in memory as a whole, so its turns are bounded, and so is their size: to this many requests. */
const MAX_TURNS = 1000;
const MAX_REQUESTS_IN_TASK = 2;

export interface TasksOptions {
  settings(): Settings;
  steps(): readonly SubmitStep[];
  engine: Engine;
  intake: Intake;
  store: TaskStore;
  keyring: Keyring;
  vault: Vault;
  memory: MemoryBudget;
}

/** What the doors can do with tasks, always as one caller. Another caller's task is reported as not found. */
export class Tasks {
  readonly #options: TasksOptions;
  /** First messages on their way into the store, so that a repeat in the meantime waits for them. */
  readonly #arriving = new InFlight<string, Promise<Watch>>();

  constructor(options: TasksOptions) {
    this.#options = options;
  }

  /** Starts a task, or answers one. It resolves once the message is durable. */
  async send(sent: Submission): Promise<Watch> {
    let submission = sent;
    for (const step of this.#options.steps()) if (step.receive) submission = await step.receive(submission);
    return this.submit(submission);
  }

  /** Does what `send` does, for a submission that needs no `receive` step, such as a workflow's. */
  async submit(submission: Submission): Promise<Watch> {
    const { store } = this.#options;
    const { caller, taskId } = submission;
    const messageId = submission.inherited?.work ?? submission.repeatKey ?? submission.messageId;
    if (taskId !== undefined) return this.#answer(await this.get(caller, taskId, { omit: ["artifacts"] }), submission);
    if (messageId === undefined) return this.#start(submission);

    const key = `${caller.name}\n${messageId}`;
    while (this.#arriving.get(key)) await this.#arriving.get(key)?.catch(() => {});
    const arriving = store
      .taskForMessage(caller.name, messageId)
      .then((first) => (first ? this.#repeat(first, submission) : this.#start(submission)))
      .catch(async (error: unknown) => {
        // Another node stored the same message first.
        const first = hasCode(error, "CONFLICT") && (await store.taskForMessage(caller.name, messageId));
        if (!first) throw error;
        return this.#repeat(first, submission);
      })
      .finally(() => this.#arriving.delete(key));
    this.#arriving.set(key, arriving);
    return arriving;
  }

  /** The caller as whom a request that is no message reads or cancels a task. */
  async identify(sender: Sender): Promise<Caller> {
    let { caller } = sender;
    for (const step of this.#options.steps()) if (step.identify) caller = await step.identify({ ...sender, caller });
    return caller;
  }

  async get(caller: Caller, id: string, options?: ReadOptions): Promise<TaskRecord> {
    return owned(caller, await this.#options.engine.reader.read(id, options));
  }

  watch(caller: Caller, id: string): Promise<Watch> {
    return this.#watch(caller, id, () => []);
  }

  cancel(caller: Caller, id: string): Promise<TaskRecord> {
    return this.#change(caller, id, (task) => [cancelOf(task)]);
  }

  /** For an operator: ends a task, whoever owns it. */
  async cancelAny({ name }: Caller, id: string): Promise<TaskRecord> {
    return found(await this.#options.engine.change(id, (task) => [{ ...cancelOf(task), by: name }]));
  }

  /** For an operator: follows a task, whoever owns it. */
  async watchAny(id: string): Promise<Watch> {
    return found(await this.#options.engine.watch(id, () => []));
  }

  /**
   * For an operator: answers the question that a task has asked `since` then, in its caller's place. The task keeps its
   * owner's token, and gains none of the operator's rights.
   */
  async answerAny(id: string, since: string | undefined, sent: Submission): Promise<TaskRecord> {
    const task = await this.inspect(id, { omit: ["artifacts"] });
    if (task.pending || task.goesOnByItself) {
      throw new WaybillError("CONFLICT", "The task waits for a decision or a login, which no answer can stand in for.");
    }
    if (task.phase !== "waiting" || (since ?? task.status.timestamp) !== task.status.timestamp) {
      throw new WaybillError("CONFLICT", "The task no longer asks that question. Look at it again.");
    }
    const { name, credential } = sent.caller;
    const caller = { name: task.owner, admin: false, grants: new Grants([task.route.agent]), credential };
    const watch = await (name === task.owner
      ? this.#answer(task, sent)
      : this.#answer(task, { ...sent, caller, token: task.token }, name));
    watch.close();
    return watch.task;
  }

  /** One page of the caller's tasks, latest status first. */
  list(caller: Caller, query: Omit<TaskQuery, "owner">, options?: ReadOptions): Promise<TaskPage> {
    return this.#options.engine.reader.page({ ...query, owner: caller.name, parent: null }, options);
  }

  /** For an operator: a task, whoever owns it. */
  async inspect(id: string, options?: ReadOptions): Promise<TaskRecord> {
    return found(await this.#options.engine.reader.read(id, options));
  }

  /** For an operator: one page of everyone's tasks, without their payloads. */
  listAll(query: TaskQuery): Promise<TaskPage> {
    return this.#options.engine.reader.page(query);
  }

  /** Sets the push target with an id, or without `target` removes it. */
  setPush(caller: Caller, taskId: string, id: string, target?: PushTarget): Promise<TaskRecord> {
    return this.#change(caller, taskId, (task) => [this.#pushSet(task, id, target)]);
  }

  /** The A2A task that a record's owner gets, with the results that `allow` let through. */
  async show(task: TaskRecord, options?: ViewOptions): Promise<Task> {
    const view = await this.showUnsigned(task, options);
    if (!task.turns.at(-1)?.received) return view;
    const { artifacts, status, metadata } = view;
    const receipt = await this.receiptFor(task, { state: status.state, artifacts, parts: status.message?.parts });
    return { ...view, metadata: { ...metadata, [KEY.receipt]: receipt } };
  }

  /** `show` without a peer's receipt, for a task that is listed or that will be shown in another form. */
  async showUnsigned(task: TaskRecord, options?: ViewOptions): Promise<Task> {
    for (const step of this.#options.steps()) if (step.show) await step.show(task);
    const view = taskView(this.visible(task), options);
    return task.held ? { ...view, artifacts: await this.#released(task, view.artifacts) } : view;
  }

  async showStep(step: TaskStep): Promise<ReturnType<typeof updateView>> {
    const { task } = step;
    const view = await this.#released(task, updateView(this.visibleStep(step)));
    const update = task.turns.at(-1)?.received && view.statusUpdate;
    if (!update || !isSettled(update.status.state)) return view;
    const { artifacts } = await this.showUnsigned(task, { historyLength: 0 });
    const { state, message } = update.status;
    const receipt = await this.receiptFor(task, { state, artifacts, parts: message?.parts });
    return { statusUpdate: { ...update, metadata: { ...update.metadata, [KEY.receipt]: receipt } } };
  }

  /** Our signature over a question or a result, for a task that came under a peer's handle. */
  receiptFor(task: TaskRecord, shown: ShownReply): Promise<string | undefined> {
    return giveReceipt(this.visible(task), shown, this.#options);
  }

  /** A record as its owner may know it: a peer learns nothing of the agents behind those that it is granted. */
  visible(task: TaskRecord): TaskRecord {
    const { config } = this.#options.settings();
    return Object.hasOwn(config.peers, task.owner) ? concealTask(config, task) : task;
  }

  visibleStep(step: TaskStep): TaskStep {
    const { config } = this.#options.settings();
    return Object.hasOwn(config.peers, step.task.owner) ? concealStep(config, step) : step;
  }

  #pushSet({ push = [] }: TaskRecord, id: string, target: PushTarget | undefined): TaskEvent {
    const { pushTargets } = this.#options.settings().config.limits;
    if (target && push.filter((other) => other.id !== id).length >= pushTargets) {
      throw new WaybillError("INVALID_PARAMS", `A task has ${pushTargets} push targets at most (limits.pushTargets).`);
    }
    return { type: "push-set", id, target };
  }

  async #released<T>({ held }: TaskRecord, view: T): Promise<T> {
    return held ? release(view, await this.#options.vault.unlock(held)) : view;
  }

  async #start(submission: Submission): Promise<Watch> {
    const { engine, intake, steps, memory } = this.#options;
    const around = (next: StartTask, step: SubmitStep): StartTask => {
      return (task) => step.start?.(task, submission.caller, next) ?? next(task);
    };
    const start = steps().reduceRight(around, (task) => engine.start(task));
    const { caller, inherited, parts, hold } = submission;
    // A team may pass one large message to many steps, and each makes its own copies.
    const step = hold ? undefined : memory.hold(accountOf({ owner: caller.name, parent: inherited?.parent?.id }));
    try {
      if (step) await this.#makeRoom(step, weightOf(parts));
      const task = await intake.open(submission);
      const watch = await start(task);
      if (hold?.counted) hold.add(-weightOf(task.turns));
      return watch;
    } finally {
      step?.release();
    }
  }

  /** A team that gets no room for its step fails, which frees the memory that other teams wait for. */
  async #makeRoom(step: Hold, bytes: number): Promise<void> {
    const room = step.reserve(bytes, "task");
    if (!room) return;
    await withTimeout(room, 4 * this.#options.settings().config.limits.stall, () => Promise.reject(overBudget("task")));
  }

  /** A caller may send one message to several agents or skills, and then wants each to work on it. */
  async #repeat(first: string, submission: Submission): Promise<Watch> {
    if (submission.inherited || submission.repeatKey) return this.#rejoin(first, submission);
    const { route } = await this.get(submission.caller, first, { omit: ["artifacts"] });
    // A repeat still gets its task when the skill has gone since.
    const named = await Promise.resolve(this.#options.intake.namedRoute(submission)).catch(() => undefined);
    const { agent = route.agent, skill = route.skill } = named ?? { agent: submission.agent };
    if (agent === route.agent && skill === route.skill) return this.#rejoin(first, submission);
    return this.submit({ ...submission, repeatKey: toJson([submission.messageId, agent, named?.skill]) });
  }

  /** A repeated message starts nothing, but its sender still wants to hear how the task ends. */
  #rejoin(id: string, { caller, push }: Submission): Promise<Watch> {
    return this.#watch(caller, id, (task) => (push ? [this.#pushSet(task, push.id, push)] : []));
  }

  /** `by` is the operator, if one answers in the caller's place. */
  async #answer(task: TaskRecord, sent: Submission, by?: string): Promise<Watch> {
    const { id } = task;
    const submission = asAnswerTo(task, sent);
    const { caller, messageId, contextId, push, inherited } = submission;
    if (contextId !== undefined && contextId !== task.contextId) {
      throw new WaybillError(
        "INVALID_PARAMS",
        "The contextId is not that of the task. Leave it out, or send the task's.",
      );
    }
    const isRepeat = ({ turns }: TaskRecord) =>
      turns.some(
        (turn) => turn.messageId === messageId || (inherited?.handleId && turn.handleId === inherited.handleId),
      );
    // What a caller says while its person connects or someone decides is for no agent.
    if (isRepeat(task) || task.goesOnByItself) return this.#rejoin(id, submission);
    if (inherited && inherited.work !== task.messageId) {
      throw new WaybillError("HANDLE_MALFORMED", "The handle belongs to another task than the one that is answered.");
    }
    for (const step of this.#options.steps()) {
      const events = await step.answer?.(task, submission);
      if (events) return this.#watch(caller, id, () => events);
    }
    assertAsking(task);
    if (task.turns.length >= MAX_TURNS) {
      throw new WaybillError("LIMIT_REACHED", `A task has ${MAX_TURNS} turns at most. Cancel it, and start another.`);
    }
    const limit = MAX_REQUESTS_IN_TASK * this.#options.settings().config.limits.requestBytes;
    if (task.turns.reduce((sum, turn) => sum + weightOfTurn(turn), 0) > limit) {
      const message = `The task's messages are over ${limit} bytes, twice limits.requestBytes. Cancel it, and start another.`;
      throw new WaybillError("LIMIT_REACHED", message);
    }
    const answered = { ...(await this.#options.intake.answer(task, submission)), by };
    if (submission.hold?.counted) submission.hold.add(-weightOf(answered));
    return this.#watch(caller, id, (latest) => {
      if (isRepeat(latest)) return [];
      assertAsking(latest, task.turns.length);
      return push ? [this.#pushSet(latest, push.id, push), answered] : [answered];
    });
  }

  async #change(caller: Caller, id: string, plan: Plan): Promise<TaskRecord> {
    return found(await this.#options.engine.change(id, (task) => plan(owned(caller, task))));
  }

  async #watch(caller: Caller, id: string, plan: Plan): Promise<Watch> {
    return found(await this.#options.engine.watch(id, (task) => plan(owned(caller, task))));
  }
}

const weights = new WeakMap<Turn, number>();

function weightOfTurn(turn: Turn): number {
  const weight = weights.get(turn) ?? weightOf(turn.content);
  weights.set(turn, weight);
  return weight;
}

function cancelOf({ phase }: TaskRecord): { type: "canceled" } {
  if (phase === "ended") throw new WaybillError("TASK_NOT_CANCELABLE", "The task has ended already.");
  return { type: "canceled" };
}

function assertAsking(task: TaskRecord, turns = task.turns.length): void {
  if (task.phase === "waiting" && task.turns.length === turns) return;
  const why = task.phase === "ended" ? "has ended" : "is at work and has asked nothing";
  throw new WaybillError("UNSUPPORTED_OPERATION", `The task ${why}. Send a new message with its contextId alone.`);
}

function owned(caller: Caller, task: TaskRecord | undefined): TaskRecord {
  if (!task || (task.owner !== caller.name && task.delegator !== caller.name)) throw notFound();
  if (caller.agent !== undefined && caller.agent !== task.route.agent) throw notFound();
  if (caller.sub !== undefined && task.sub !== undefined && caller.sub !== task.sub) throw notFound();
  return task;
}

function found<T>(result: T | undefined): T {
  if (result === undefined) throw notFound();
  return result;
}

export function notFound(): WaybillError {
  return new WaybillError("TASK_NOT_FOUND", "There is no such task.");
}
