import type { Cluster } from "../../io/cluster.ts";
import type { FailureAction } from "../events.ts";
import type { NumberedEvent, TaskLease, TaskStore, Write } from "../store.ts";
import type { Phase } from "../task.ts";

/** How long an event stays in the feed. */
export const FEED_MS = 120_000;

/** The nodes that share a store, with what that store does for their tasks. */
export interface TaskCluster extends Cluster {
  readonly tasks: SharedTasks;
}

/** An event, with all that another node needs to arrive at the same task and the same steps. */
export interface FeedEntry extends NumberedEvent {
  failureAction?: FailureAction;
}

/** What a shared store does for tasks, as one node sees it. Due tasks leave out those of other live nodes. */
export interface SharedTasks extends Pick<TaskStore, "dueTasks" | "nextWake"> {
  /**
   * `TaskStore.write`, with the write's events added to the feed. Of two nodes that write an event of the same number,
   * one gets `CONFLICT`. A task that `isKept` stays leased although it is not running.
   */
  write(write: Write, clusterEngine: { entries: FeedEntry[]; isKept: boolean }): Promise<void>;
  /** Whether it was this node that stored an event. */
  wrote(id: string, sequence: number): Promise<boolean>;
  /** Up to `limit` events that follow the given one of each task, in order. */
  feed(after: Map<string, number>, limit: number): Promise<{ id: string; entry: FeedEntry }[]>;
  trimFeed(): Promise<void>;

  /** Takes over one task if its node is gone, and returns whether it did. The old holder's writes then fail. */
  claim(id: string): Promise<boolean>;
  /** Takes over up to `limit` running tasks whose nodes are gone. */
  claimOrphans(limit: number): Promise<LeasedTask[]>;
  /** Makes an orphan of a running task, unless it has changed. */
  release(id: string, lease: TaskLease): Promise<void>;
  /** The running tasks that are leased to this node. */
  held(): Promise<LeasedTask[]>;
  epochs(ids: string[]): Promise<Map<string, number>>;
  /** The phase of each of these tasks that is stored. */
  phases(tasks: string[]): Promise<Map<string, Phase>>;
  /** How many tasks are with each agent, by the name that they were routed to. */
  atWork(): Promise<{ target: string; agent: string; count: number }[]>;
}

export interface LeasedTask {
  id: string;
  phase: Phase;
}
