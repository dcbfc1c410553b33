/** The events of one task that are stored together, and all that is stored with them. */
import type { Papers } from "../../dispatch/handoff/prepare.ts";
import type { Blob } from "../../dispatch/handoff/spill.ts";
import type { Effect, Outcome, Recourse, TaskEvent } from "../events.ts";
import type { HandoffRecord, Job, NumberedEvent } from "../store.ts";
import type { TaskRecord } from "../task.ts";
import type { Step } from "../watch.ts";

/** The events that come often, and so are stored at their own size. */
const APPENDED: TaskEvent["type"][] = ["reported", "journaled", "spent"];

/** An event, with the task and the steps that it led to. */
export interface Applied extends NumberedEvent {
  task: TaskRecord;
  steps: Step[];
  /** What was decided about a failure. It is noted on a shared store alone. */
  recourse: Recourse | undefined;
}

export interface Commit {
  changes: Applied[];
  /** Whether these very changes were tried before, and may be stored although that failed. */
  isInDoubt: boolean;
}

/** One event that is applied but not yet stored. */
export interface Change extends Applied {
  before: TaskRecord;
  effects: Effect[];
  outcome: Outcome | undefined;
  papers: Papers | undefined;
}

/** The jobs to store with an event. */
export type Outbox = (applied: Applied) => Job[];

/** Whether an event calls for a new snapshot of its task, rather than a row in the tail. */
export function needsSnapshot({ event, before, task }: Change): boolean {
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
export function gather(changes: Change[], outbox: Outbox) {
  const steps: Step[] = [];
  const effects: Effect[] = [];
  const jobs: Job[] = [];
  const handoffs: HandoffRecord[] = [];
  const blobs: Blob[] = [];
  const outcomes: Outcome[] = [];
  for (const change of changes) {
    for (const step of change.steps) steps.push(step);
    effects.push(...change.effects);
    for (const job of outbox(change)) jobs.push(job);
    if (change.outcome) outcomes.push(change.outcome);
    if (!change.papers) continue;
    handoffs.push(change.papers.handoff);
    blobs.push(...change.papers.blobs);
  }
  return { steps, effects, jobs, handoffs, blobs, outcomes };
}
