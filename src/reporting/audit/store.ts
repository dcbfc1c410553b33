/** The port for one chain of the audit log, and for the usage that is summed from it. */
import type { LoggedEvent } from "./event.ts";

export interface AuditStore {
  /** Adds events to those that wait, as a task's commit does with its entries. */
  append(events: LoggedEvent[]): Promise<void>;
  /** The oldest events that wait to be chained, and the end of the chain as it was before they were read. */
  waiting(limit: number): Promise<{ head: Head | undefined; rows: WaitingRow[] }>;
  /** In one transaction: stores a segment, drops its rows, and adds to the usage. False if another writer was first. */
  seal(sealing: { segment: Segment; rows: WaitingRow[]; sums: HourlyUsage[]; traffic: TrafficRow[] }): Promise<boolean>;
  head(): Promise<Head | undefined>;
  /** The first segment that has an event from `since` on. */
  segmentAt(since: number): Promise<Segment | undefined>;
  /** The segments with the first `limit` events from `seq` on. */
  segments(seq: number, limit: number): Promise<Segment[]>;
  /** Deletes some of the segments that ended by `cutoff`. Returns the time at which the next to go ended. */
  prune(cutoff: number): Promise<number | undefined>;
  /** Sums the hours that begin from `since` on and before `until`. A row has only the fields of `by`. */
  usage(query: { by: UsageField[]; since: number; until: number }): Promise<UsageRow[]>;
  /** Sums the minutes from `since` on into steps of so many milliseconds. */
  traffic(query: { since: number; step: number }): Promise<TrafficRow[]>;
}

export interface WaitingRow {
  id: number;
  /** An event's JSON. */
  body: string;
}

export interface Head {
  /** The `seq` of the last event. */
  last: number;
  hash: string;
  /** No event up to the last is later than this. */
  endedAt: number;
}

/** Events under one checkpoint. Their own hashes are not stored, since they follow from `previous`. */
export interface Segment extends Head {
  first: number;
  previous: string;
  checkpoint: string;
  /** The events, as a JSON array. */
  body: string;
}

export const FIGURES = ["calls", "failures", "ms", "tokens", "micros"] as const;

export type Figures = Record<(typeof FIGURES)[number], number>;

/** `roles` are joined by commas, and `hour` and `day` are the times at which they begin. */
export interface HourlyUsage extends Figures, Record<"caller" | "agent" | "skill" | "roles", string> {
  hour: number;
  day: number;
}

export type UsageField = "caller" | "agent" | "skill" | "roles" | "day";

export type UsageRow = Figures & Partial<Pick<HourlyUsage, UsageField>>;

/** The calls of one minute or step whose latency was in one band. */
export type TrafficRow = Pick<Figures, "calls" | "failures" | "ms"> & { start: number; band: number };
