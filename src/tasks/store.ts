/** The port for tasks and what belongs to them. A failure is `STORE_UNAVAILABLE`, and a lost race `CONFLICT`. */

import type { TaskState } from "../../protocol/a2a/model.ts";
import type { SendHandle } from "../../protocol/handle/claims.ts";
import type { JsonObject } from "../../protocol/json.ts";
import type { Finding } from "../boundary/stripping/sweep.ts";
import type { HandoffOutcome, TaskEvent } from "./events.ts";
import type { JobStore, StoredJob } from "./jobs.ts";
import type { Phase, TaskRecord } from "./task.ts";
import type { HandoffSource, TrailRow } from "./trail.ts";

export interface TaskStore {
  readonly jobs: JobStore;
  /** Writes all of it or none. Writes that arrive together may share one commit. */
  write(write: Write): Promise<void>;
  /** How much memory a task would take. It reads none of it. */
  measure(id: string): Promise<TaskSize | undefined>;
  /** Where a payload that is to be omitted is large, a preview stands in its place. */
  load(id: string, omit?: readonly Payload[]): Promise<StoredTask | undefined>;
  /** Stores how many processes in a row have begun to take a task over, and have not been seen to survive it. */
  setCrashes(id: string, count: number): Promise<void>;
  /** Moves the wake time of a task that is due and can't be loaded now. */
  postpone(id: string, until: number): Promise<void>;
  /** Takes over a running task. The old holder's writes fail from then on. */
  claim(id: string, holder: string): Promise<void>;
  /** The running tasks that are leased to anyone else. */
  orphans(holder: string): Promise<{ id: string; phase: Phase }[]>;
  taskForMessage(owner: string, messageId: string): Promise<string | undefined>;
  /** Lists tasks with the latest status first. */
  list(query: TaskQuery): Promise<{ tasks: { id: string; position: Position }[] }>;
  /** Counting one owner's top-level tasks is cheap, however many have ended. */
  count(filter: TaskFilter): Promise<number>;
  /** How many tasks have not ended, by their phase. A phase may come more than once. */
  countByPhase(): Promise<{ phase: Phase; total: number }[]>;
  /** The agent that took the latest task of a context, of those that were routed to `agent`. */
  pin(owner: string, contextId: string, agent: string): Promise<Pin | undefined>;

  handoff(task: string, number: number): Promise<HandoffRecord | undefined>;
  /** The handoffs of a task and of the tasks under it, oldest first. */
  trail(task: string): Promise<HandoffRecord[]>;
  /** The ids of a task and of the tasks under it, with the rest of their trails, oldest first. */
  trailRows(task: string): Promise<{ tasks: string[]; rows: TrailRow[] }>;
  trailRow(task: string, name: string): Promise<TrailRow | undefined>;
  /** Returns the row of that name, which is an earlier one if there was one. A task that is gone gets none. */
  addTrailRow(row: TrailRow): Promise<TrailRow | undefined>;
  /** Without an owner, it finds any owner's blob. */
  blob(sha256: string, owner: string | undefined): Promise<string | undefined>;

  dueTasks(now: number, limit: number): Promise<string[]>;
  /** The earliest time at which a task is due. */
  nextWake(): Promise<number | undefined>;

  /**
   * Deletes up to `limit` tasks that ended by `cutoff`, with their events, handoffs and jobs, and the blobs that no
   * other task names. It keeps those under a root that has not ended. Returns the time at which the next to go ended.
   * It stops early once about `bytes` have gone.
   */
  prune(cutoff: number, limit: number, bytes?: number): Promise<number | undefined>;
  /** About how many bytes the records take. It falls as soon as some are deleted. */
  size(): Promise<number>;
  /** Undefined where the disk is another's to look after, as with a database server. */
  health(): StoreHealth | undefined;
}

export interface StoreHealth {
  /** Whether the room that is left is kept for the tasks under way. */
  isFull: boolean;
  isDamaged: boolean;
  freeBytes: number;
}

/** A write succeeds only against the version and the epoch that its writer last saw. */
export interface TaskLease {
  /** Rises with each snapshot. */
  version: number;
  /** Rises with each takeover. */
  epoch: number;
}

/** What may be large in a task, and is not needed to list it: the caller's messages, and the agent's artifacts. */
export type Payload = "request" | "artifacts";

export const PAYLOADS: readonly Payload[] = ["request", "artifacts"];

export interface TaskSize extends Pick<StoredTask, "lease" | "holder">, Pick<TaskRecord, "owner" | "parent"> {
  /** `record` is all but the payloads and the `tail`. */
  bytes: Record<Payload | "record" | "tail", number>;
  crashes: number;
}

export interface NumberedEvent {
  sequence: number;
  at: number;
  event: TaskEvent;
}

export interface StoredTask {
  snapshot: TaskRecord;
  /** What has happened since the snapshot. */
  tail: NumberedEvent[];
  lease: TaskLease;
  /** The process that runs it, if it is running. */
  holder: string | undefined;
  /** The memory that it takes, where that is known already. */
  weight?: number;
}

/** One atomic change, within the partition of the task's owner. */
export interface Write {
  task: TaskRecord;
  /** The snapshot in the store, if the writer has it. What `task` shares with it is not written again. */
  stored?: TaskRecord;
  /** Missing for a new task. */
  lease: TaskLease | undefined;
  holder: string;
  /** Events to add to the tail, which costs their size and not the task's. Without them, `task` is the new snapshot. */
  append?: NumberedEvent[];
  /** Whether there is a tail for a snapshot to replace. */
  hasTail: boolean;
  /** Whether the stored task is known not to have ended, which saves the store a lookup. */
  wasOpen?: boolean;
  handoffs: HandoffRecord[];
  outcomes: HandoffOutcome[];
  blobs: Blob[];
  jobs: StoredJob[];
  entries?: LogEntry[];
}

/** A line for one of the store's append-only logs. It shares the commit of the change that it tells of. */
export type LogEntry = { log: "trail" | "audit"; body: JsonObject } | { log: "spending"; body: Charge };

/** What a caller spends towards its budget, in millionths. A refund is negative. */
export interface Charge {
  caller: string;
  at: number;
  micros: number;
}

export interface HandoffRecord {
  task: string;
  number: number;
  owner: string;
  agent: string;
  handle: SendHandle;
  /** Set if the stored request, from which the store has put the handle together again, is not what it was. */
  isRequestEdited?: true;
  /** `TASK_STATE_WORKING` while the handoff is open. */
  outcome: TaskState;
  /** What was stripped on the way to the agent, and on the way back. */
  stripped: Finding[];
  /** The thing that each ticket in the handle opens. */
  tickets: Record<string, string>;
  /** Missing from the handoffs of store version 5. */
  source?: HandoffSource;
  startedAt: number;
  endedAt?: number;
}

/** A piece of a payload that was too large for its handle. */
export interface Blob {
  /** The digest of the value's canonical JSON. */
  sha256: string;
  value: unknown;
}

/** The record of a handoff, which shares the commit of its event. */
export interface PreparedHandoff {
  handoff: HandoffRecord;
  blobs: Blob[];
}

export interface Pin {
  agent: string;
  /** The agent's id for the context. */
  contextId: string | undefined;
}

export interface Position {
  updatedAt: number;
  id: string;
}

export interface TaskFilter {
  /** Without an owner, the tasks of all owners match. */
  owner?: string;
  /** `null` matches the top-level tasks. */
  parent?: string | null;
  phase?: Phase;
  /** The agent that the task was routed to. */
  agent?: string;
  contextId?: string;
  state?: TaskState;
  updatedSince?: number;
}

/** What no index answers. Tasks are read until a page is full, in slices. */
export interface TaskSearch {
  /** A part of the task's id, and one of its owner's name, in any case. */
  id?: string;
  caller?: string;
  /** An agent that it or a task under it was routed or handed to. */
  involving?: string;
}

export interface TaskQuery extends TaskFilter {
  search?: TaskSearch;
  /** Where the page before ended. */
  after?: Position;
  limit: number;
}
