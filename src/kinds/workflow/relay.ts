import { type Artifact, type ArtifactChunk, STATE, type TaskStatus } from "../../../protocol/a2a/model.ts";
import type { JsonObject } from "../../../protocol/json.ts";
import { KEY, MCP_KEY, mcpMetadata } from "../../../protocol/metadata.ts";
import type { Report } from "../../boundary/report.ts";
import type { ChildRequest } from "../../dispatch/children.ts";
import type { TaskRecord } from "../../tasks/task.ts";
import type { TaskStep } from "../../tasks/watch.ts";

export interface StepOrder extends ChildRequest {
  /** What its chunks and progress are marked with. By default, its agent. */
  source?: string;
  /** Whether the step's chunks and progress are kept from the caller. */
  isQuiet?: boolean;
}

/** The id that a step's artifact has in its team's task. */
export function artifactIdOf({ step }: StepOrder, { artifactId }: Artifact): string {
  return `${step}/${artifactId}`;
}

/** Makes a team's reports of its steps' chunks and progress, and stops its clock while one waits for an operator. */
export class StepRelay {
  readonly #report: (report: Report) => void;
  /** The steps whose clocks stand still. */
  readonly #held = new Set<string>();
  /** By step, the end of its artifacts that still waits at the boundary. */
  readonly #heldBack = new Map<string, ArtifactChunk[]>();
  #isStopped: boolean;

  constructor(team: TaskRecord, report: (report: Report) => void) {
    this.#report = report;
    this.#isStopped = isHeld(team);
  }

  /** What a step has made so far. Whatever the team's task has already changes nothing. */
  catchUp(order: StepOrder, task: TaskRecord): void {
    for (const artifact of task.artifacts) this.#chunk(order, task, { artifact });
    this.#status(order, task, isHeld(task) ? task.status : undefined);
  }

  pass(order: StepOrder, { task, update }: TaskStep): void {
    if ("artifact" in update) this.#chunk(order, task, update);
    else this.#status(order, task, update.status);
  }

  #chunk(order: StepOrder, { id, heldBack = [] }: TaskRecord, chunk: ArtifactChunk): void {
    if (order.isQuiet) return;
    const renamed = ({ artifact, ...rest }: ArtifactChunk): ArtifactChunk => {
      const metadata = rest.append ? artifact.metadata : { ...artifact.metadata, [KEY.source]: sourceOf(order) };
      return { ...rest, artifact: { ...artifact, artifactId: artifactIdOf(order, artifact), metadata } };
    };
    this.#heldBack.set(id, heldBack.map(renamed));
    const waiting = [...this.#heldBack.values()].flat();
    const isNotice = chunk.artifact.parts.length === 0 && !chunk.lastChunk && !chunk.artifact.metadata;
    this.#report({ artifacts: isNotice ? [] : [renamed(chunk)], heldBack: waiting.length > 0 ? waiting : undefined });
  }

  #status(order: StepOrder, task: TaskRecord, status: TaskStatus | undefined): void {
    if (isHeld(task)) this.#held.add(task.id);
    else this.#held.delete(task.id);
    const stopsClock = this.#held.size > 0;
    const isShown = status?.state === STATE.working && (!order.isQuiet || isHeld(task));
    const message = isShown ? status.message : undefined;
    if (!message && stopsClock === this.#isStopped) return;
    this.#isStopped = stopsClock;
    const { parts = [{ text: "The work goes on." }], metadata } = message ?? {};
    const marked = { ...withoutProgress(metadata), [KEY.source]: sourceOf(order) };
    this.#report({ status: { state: STATE.working, parts, metadata: marked }, stopsClock });
  }
}

/** It is escalated, or it is a team with a step that is. */
function isHeld({ status, clock }: TaskRecord): boolean {
  return status.state === STATE.working && clock.stoppedAt !== undefined;
}

/** Each step counts from its own beginning, and MCP passes on no number that is not above the one before. */
function withoutProgress(metadata: JsonObject | undefined): JsonObject | undefined {
  const { progress, ...mcpFields } = mcpMetadata(metadata) ?? {};
  return progress === undefined ? metadata : { ...metadata, [MCP_KEY]: { ...mcpFields, stepProgress: progress } };
}

function sourceOf({ source, target }: StepOrder): string {
  return source ?? target.agent;
}
