/** Starts, follows and answers the steps of a workflow. Each is a task that belongs to the owner of its root. */

import { hasCode, WaybillError } from "../../protocol/errors.ts";
import { KEY } from "../../protocol/metadata.ts";
import type { Caller } from "../auth/callers/caller.ts";
import { Grants } from "../auth/callers/grants.ts";
import type { Reference } from "../board/references.ts";
import type { Content } from "../boundary/boundary.ts";
import type { Finding } from "../boundary/stripping/sweep.ts";
import type { Engine } from "../tasks/engine/engine.ts";
import type { Chain, Target, TaskRecord } from "../tasks/task.ts";
import { parentFor } from "../tasks/trace.ts";
import { startClock } from "../tasks/transitions/status.ts";
import type { Watch } from "../tasks/watch.ts";
import type { Tasks } from "./tasks.ts";
import type { TaskTree } from "./tree.ts";

/** What a workflow asks of one agent. */
export interface ChildRequest {
  /** Unique within the workflow's task, and the same in every replay. */
  step: string;
  target: Target;
  content: Content;
  references?: Reference[];
  /** What was stripped from the content. By default, what was stripped from the parent's request. */
  findings?: Finding[];
  /** Whether it goes on with the conversation of its context. By default, if the parent does. */
  continues?: boolean;
}

export interface ChildrenOptions {
  tasks: Tasks;
  engine: Engine;
  tree: TaskTree;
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
    const chain = { ...order.chain, tokens: order.chain.tokens && (await this.#options.tree.spend(parent, {})).tokens };
    // The clock may have been stopped since the workflow began.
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
      // A parent that ended in the meantime has canceled its children without finding this one.
      if ((await this.#latest(parent)).phase === "ended") await this.#options.tree.cancel(watch.task.id);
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
    await engine.confirmLease(id);
  }

  async #latest(task: TaskRecord): Promise<TaskRecord> {
    return (await this.#options.engine.latest(task.id)) ?? task;
  }

  watch(parent: TaskRecord, id: string): Promise<Watch> {
    return this.#options.tasks.watch(ownerOf(parent), id);
  }

  /** Passes a task's latest turn to the step that asked, unless the step has it already or no longer asks. */
  async answer(parent: TaskRecord, id: string): Promise<void> {
    const turn = parent.turns.at(-1);
    if (!turn) return;
    const { messageId, content, findings, references } = turn;
    const { token } = parent;
    await this.#options.engine.confirmLease(parent.id);
    try {
      const answer = { ...submissionOf(parent, content), taskId: id, messageId, findings, references, token };
      (await this.#options.tasks.submit(answer)).close();
    } catch (error) {
      // An answer that doesn't fit leaves the question open, and so it is asked again.
      if (!hasCode(error, "UNSUPPORTED_OPERATION", "INVALID_ARGUMENTS")) throw error;
    }
  }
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
