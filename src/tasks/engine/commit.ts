/** The events of one task that are stored together, and all that is stored with them. */
import type { PreparedHandoff } from "../../dispatch/handoff/prepare.ts";
import type { Blob } from "../../dispatch/handoff/spill.ts";
import type { Effect, FailureAction, HandoffOutcome, TaskEvent } from "../events.ts";
import type { HandoffRecord, Job, NumberedEvent } from "../store.ts";
import type { TaskRecord } from "../task.ts";
import type { TaskStep } from "../watch.ts";

/** The events that come often, and so are stored at their own size. */
const APPENDED: TaskEvent["type"][] = ["reported", "journaled", "spent"];

/** An event, with the task and the steps that it led to. */
export interface Applied extends NumberedEvent {
  task: TaskRecord;
  steps: TaskStep[];
  /** What was decided about a failure. It is noted on a shared store alone. */
  failureAction: FailureAction | undefined;
}

export interface Commit {
  changes: Applied[];
  /** Whether these very changes were tried before, and may be stored although that failed. */
  isInDoubt: boolean;
}

/** One event that is applied but not yet stored. */
export interface TaskChange extends Applied {
  before: TaskRecord;
  effects: Effect[];
  outcome: HandoffOutcome | undefined;
  prepared: PreparedHandoff | undefined;
}

/** The jobs to store with an event. */
export type Outbox = (applied: Applied) => Job[];

/** Whether an event calls for a new snapshot of its task, rather than a row in the tail. */
export function needsSnapshot({ event, before, task }: TaskChange): boolean {
  return (
    !APPENDED.includes(event.type) ||
    task.leads !== before.leads ||
    task.status.state !== before.status.state ||
    task.handoff !== before.handoff ||
    task.phase !== before.phase ||
    task.clock.stoppedAt !== before.clock.stoppedAt
  );
}

/** All that the changes of one commit bring with them. */
export function gather(changes: TaskChange[], outbox: Outbox) {
  const steps: TaskStep[] = [];
  const effects: Effect[] = [];
  const jobs: Job[] = [];
  const handoffs: HandoffRecord[] = [];
  const blobs: Blob[] = [];
  const outcomes: HandoffOutcome[] = [];
  for (const change of changes) {
    for (const step of change.steps) steps.push(step);
    effects.push(...change.effects);
    for (const job of outbox(change)) jobs.push(job);
    if (change.outcome) outcomes.push(change.outcome);
    if (!change.prepared) continue;
    handoffs.push(change.prepared.handoff);
    blobs.push(...change.prepared.blobs);
  }
  return { steps, effects, jobs, handoffs, blobs, outcomes };
}
