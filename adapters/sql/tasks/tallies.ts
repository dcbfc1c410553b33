/** Running counts of the ended top-level tasks, so that a list gets its total without reading them. */
import { fromIsoTime } from "../../../protocol/encoding.ts";
import type { Write } from "../../../src/tasks/store.ts";
import type { SqlValue, Statement } from "../driver.ts";

export const HOUR_MS = 3_600_000;
/** Each task counts twice: in the hour of its end, and in this one. */
export const ALL_HOURS = -1;

/** Fills the empty table from the tasks. */
export const RECOUNT = [
  `INSERT INTO tallies (owner, hour, agent, state, size)
    SELECT owner, updated_at / ${HOUR_MS}, agent, state, COUNT(*) FROM tasks
    WHERE parent IS NULL AND phase = 'ended' GROUP BY 1, 2, 3, 4`,
  `INSERT INTO tallies (owner, hour, agent, state, size)
    SELECT owner, ${ALL_HOURS}, agent, state, SUM(size) FROM tallies GROUP BY owner, agent, state`,
];

export const TALLY_TABLES = [
  `CREATE TABLE tallies (
    owner TEXT NOT NULL, hour BIGINT NOT NULL, agent TEXT NOT NULL, state TEXT NOT NULL, size BIGINT NOT NULL,
    PRIMARY KEY (owner, hour, agent, state))`,
  ...RECOUNT,
];

export interface EndedRow {
  id: string;
  owner: string;
  agent: string;
  state: string;
  parent: string | null;
  updated_at: number;
}

/** The name of the lock on an owner's tallies and blobs. */
export function ownerLock(owner: string): string {
  return `owner ${owner}`;
}

export function hourOf(time: number): number {
  return Math.max(0, Math.floor(time / HOUR_MS));
}

const adding = (size: string) => `INSERT INTO tallies (owner, hour, agent, state, size) VALUES (?, ?, ?, ?, ${size})
  ON CONFLICT (owner, hour, agent, state) DO UPDATE SET size = tallies.size + excluded.size`;
const ADD = adding("?");
const ADD_UNLESS_ENDED = adding("COALESCE((SELECT 0 FROM tasks WHERE id = ? AND phase = 'ended'), 1)");

/** These statements must run before the task's snapshot is written, to see whether it had ended already. */
export function tally({ task: { id, owner, parent, phase, route, status }, wasOpen }: Write): Statement[] {
  if (phase !== "ended" || parent !== undefined) return [];
  return [ALL_HOURS, hourOf(fromIsoTime(status.timestamp))].map((hour) => ({
    sql: wasOpen ? ADD : ADD_UNLESS_ENDED,
    params: [owner, hour, route.agent, status.state, wasOpen ? 1 : id],
    lock: ownerLock(owner),
    about: id,
    addsTo: wasOpen ? `${hour} ${status.state} ${route.agent} ${owner}` : undefined,
  }));
}

/** Subtracts deleted tasks from their tallies, and removes each tally that this leaves empty. */
export function untally(rows: EndedRow[]): Statement[] {
  const losses = new Map<string, { key: SqlValue[]; size: number }>();
  for (const { owner, agent, state, updated_at } of rows.filter(({ parent }) => parent === null)) {
    for (const hour of [ALL_HOURS, hourOf(updated_at)]) {
      const key = [owner, hour, agent, state];
      const name = JSON.stringify(key);
      losses.set(name, { key, size: (losses.get(name)?.size ?? 0) + 1 });
    }
  }
  const one = "owner = ? AND hour = ? AND agent = ? AND state = ?";
  return [...losses.values()].flatMap(({ key, size }) => [
    { sql: `UPDATE tallies SET size = size - ? WHERE ${one}`, params: [size, ...key] },
    { sql: `DELETE FROM tallies WHERE ${one} AND size = 0`, params: key },
  ]);
}
