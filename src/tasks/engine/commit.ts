import type { Effect, FailureAction, HandoffOutcome, TaskEvent } from "../events.ts";
import type { AppliedEvent } from "../observer.ts";
import type { Blob, HandoffRecord, PreparedHandoff } from "../store.ts";
import type { TaskStep } from "../watch.ts";

/** Frequent events are appended to the task's tail, so that they cost their own size and not the task's. */
const APPENDED: TaskEvent["type"][] = ["reported", "journaled", "spent"];

/** An event that is applied but not yet stored, with all that its commit needs. */
export interface TaskChange extends AppliedEvent {
  effects: Effect[];
  prepared: PreparedHandoff | undefined;
  /** What was decided about a failure. Only a shared store notes it, so that other nodes can replay the event. */
  failureAction: FailureAction | undefined;
}

export interface Commit {
  changes: TaskChange[];
  /** Whether an earlier write of these changes failed in a way that may have stored them all the same. */
  isInDoubt: boolean;
}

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

/** Collects what the changes of one commit store and set off. */
export function gather(changes: TaskChange[]) {
  const steps: TaskStep[] = [];
  const effects: Effect[] = [];
  const handoffs: HandoffRecord[] = [];
  const blobs: Blob[] = [];
  const outcomes: HandoffOutcome[] = [];
  for (const change of changes) {
    for (const step of change.steps) steps.push(step);
    effects.push(...change.effects);
    if (change.outcome) outcomes.push(change.outcome);
    if (!change.prepared) continue;
    handoffs.push(change.prepared.handoff);
    blobs.push(...change.prepared.blobs);
  }
  return { steps, effects, handoffs, blobs, outcomes };
}
