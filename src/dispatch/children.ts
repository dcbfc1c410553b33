/** Tasks under tasks: the steps of teams, and what agents delegate. They belong to the owner of their root. */
import { hasCode, WaybillError } from "../../protocol/errors.ts";
import { KEY } from "../../protocol/metadata.ts";
import type { Caller } from "../auth/callers/callers.ts";
import { Grants } from "../auth/callers/grants.ts";
import type { Content } from "../boundary/boundary.ts";
import type { Finding } from "../boundary/stripping/sweep.ts";
import type { Applied } from "../tasks/engine/commit.ts";
import type { Engine } from "../tasks/engine/engine.ts";
import type { JobHandler } from "../tasks/engine/scheduler.ts";
import type { Job, Store } from "../tasks/store.ts";
import {
  type Budget,
  budgetOf,
  type Chain,
  type Journal,
  type Spending,
  type Target,
  type TaskRecord,
} from "../tasks/task.ts";
import { parentFor } from "../tasks/trace.ts";
import { startClock } from "../tasks/transitions/status.ts";
import type { Watch } from "../tasks/watch.ts";
import type { Reference } from "./handoff/references.ts";
import type { Tasks } from "./tasks.ts";

export const DISMISS_JOB = "dismiss";
/** How many children are read and canceled at a time. */
const BATCH = 100;

/** What a conductor wants of one agent. */
export interface ChildRequest {
  /** Unique within the conductor's task, and the same in every run. */
  step: string;
  target: Target;
  content: Content;
  references?: Reference[];
  /** What was stripped from the content. By default, what was from the parent's request. */
  findings?: Finding[];
  /** Whether it goes on with the conversation of its context. By default, if the parent does. */
  continues?: boolean;
}

export interface ChildrenOptions {
  tasks: Tasks;
  engine: Engine;
  store: Store;
}

export class Children {
  readonly #options: ChildrenOptions;

  constructor(options: ChildrenOptions) {
    this.#options = options;
  }

  /** Starts a step of one try of a task, unless it has been started. */
  async start(parent: TaskRecord, round: string, order: ChildRequest & { chain: Chain }): Promise<Watch> {
    const [request] = parent.turns;
    const { step, target, content, references, findings = request?.findings, continues } = order;
    await this.#assertWanted(parent);
    const chain = { ...order.chain, tokens: order.chain.tokens && (await this.spend(parent, {})).tokens };
    // The clock may have stood still since the conductor began.
    const { deadline } = startClock((await this.#latest(parent)).clock, Date.now());
    const watch = await this.#options.tasks.submit({
      ...submissionOf(parent, content),
      messageId: request?.messageId,
      route: { ...target, by: "step" },
      references,
      findings,
      inherited: { work: `${parent.id}/${round}/${step}`, chain, deadline, parent, continues },
    });
    try {
      if (watch.task.parent !== parent.id) {
        throw new WaybillError("CONFLICT", "A message of yours has the id of one of this task's steps. Use UUIDs.");
      }
      // A parent that ended in the meantime has dismissed its children without this one.
      if ((await this.#latest(parent)).phase === "ended") await this.cancel(watch.task.id);
      return watch;
    } catch (error) {
      watch.close();
      throw error;
    }
  }

  /** A gateway that is stopping leaves further steps to the next process, unless a caller waits for them. */
  async #assertWanted({ id, root }: TaskRecord): Promise<void> {
    const { engine } = this.#options;
    const refusal = await engine.refusal();
    if (hasCode(refusal, "SHUTTING_DOWN") && !engine.isWatched(root)) throw refusal;
    await engine.assure(id);
  }

  async #latest(task: TaskRecord): Promise<TaskRecord> {
    return (await this.#options.engine.latest(task.id)) ?? task;
  }

  watch(parent: TaskRecord, id: string): Promise<Watch> {
    return this.#options.tasks.watch(ownerOf(parent), id);
  }

  /** Gives a task's latest turn to the step that asked for it, unless that has it or has stopped asking. */
  async answer(parent: TaskRecord, id: string): Promise<void> {
    const turn = parent.turns.at(-1);
    if (!turn) return;
    const { messageId, content, findings, references } = turn;
    const { token } = parent;
    await this.#options.engine.assure(parent.id);
    try {
      const answer = { ...submissionOf(parent, content), taskId: id, messageId, findings, references, token };
      (await this.#options.tasks.submit(answer)).close();
    } catch (error) {
      // An answer that doesn't fit leaves the question open, and so it is asked again.
      if (!hasCode(error, "UNSUPPORTED_OPERATION", "INVALID_ARGUMENTS")) throw error;
    }
  }

  cancel(id: string): Promise<TaskRecord | undefined> {
    return this.#options.engine.change(id, () => [{ type: "canceled" }]);
  }

  /** Cancels what is still at work under a task, or under one try of it. */
  async dismiss({ id, owner }: Pick<TaskRecord, "id" | "owner">, round?: string): Promise<void> {
    const { store, engine } = this.#options;
    // All the ids at once: a child whose status changed between two pages would be on neither.
    const { tasks } = await store.list({ owner, parent: id, limit: Number.MAX_SAFE_INTEGER });
    for (let start = 0; start < tasks.length; start += BATCH) {
      const children = await Promise.all(tasks.slice(start, start + BATCH).map((child) => engine.read(child.id)));
      const open = children.filter((child) => child !== undefined).filter(({ phase }) => phase !== "ended");
      const due = open.filter(({ messageId }) => round === undefined || messageId?.startsWith(`${id}/${round}/`));
      await Promise.all(due.map((child) => this.cancel(child.id)));
    }
  }

  readonly dismissal: JobHandler = async ({ owner, body }) => {
    await this.dismiss({ id: String(body), owner });
    return undefined;
  };

  /** Takes from the budget that a whole tree shares, and gives what is left of it. */
  async spend({ root }: Pick<TaskRecord, "root">, spending: Spending): Promise<Budget> {
    const task = await this.#options.engine.change(root, () =>
      spending.hops || spending.tokens ? [{ type: "spent", spending }] : [],
    );
    if (!task || task.phase === "ended") throw new WaybillError("CANCELED", "The task that this is for has ended.");
    return budgetOf(task);
  }

  /** Adds to a task's journal, and resolves once that is durable. */
  async journal({ id }: TaskRecord, journal: Journal): Promise<void> {
    const { engine } = this.#options;
    await engine.assure(id);
    await engine.change(id, () => [{ type: "journaled", ...journal }]);
  }
}

/** The job that ends a task's children with it. It shares the commit, so no crash leaves them at work. */
export function dismissJobs({ task, steps, sequence, at }: Applied): Job[] {
  if (!task.leads || task.phase !== "ended" || steps.length === 0) return [];
  const { id, owner } = task;
  return [{ kind: DISMISS_JOB, lane: `${id}/children`, number: sequence, owner, wakeAt: at, attempts: 0, body: id }];
}

/** A grant for a team covers its members, and the owner's quota has counted the root. */
function ownerOf({ owner }: TaskRecord): Caller {
  return { name: owner, admin: false, grants: new Grants(["*"]) };
}

function submissionOf(parent: TaskRecord, { context, metadata, ...content }: Content) {
  const { issuer: base, contextId } = parent;
  const sender = { caller: ownerOf(parent), base, contextId, trace: parentFor(parent) };
  return { ...content, metadata: { ...metadata, [KEY.context]: context }, ...sender };
}
