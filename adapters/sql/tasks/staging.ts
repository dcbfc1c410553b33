/**
 * A commit appends a task's snapshot to `staging`, a table without indexes, where it would otherwise rewrite a dozen pages
 * of the other tables and their indexes. The rows are merged into those many at a time, and a task that has begun and
 * ended by then enters them once. Only the gateway that serves a SQLite file stages.
 */
import type { Statement } from "../driver.ts";
import { insertionInto } from "../driver.ts";
import { ALL_HOURS, HOUR_MS } from "./tallies.ts";

/** A row is a snapshot, and from `number` on the handoff that began or ended with it, if one did. */
export const STAGING_TABLES = [
  `CREATE TABLE staging (
    id TEXT NOT NULL, owner TEXT NOT NULL, context_id TEXT NOT NULL, message_id TEXT, root TEXT NOT NULL, parent TEXT,
    agent TEXT NOT NULL, version INTEGER NOT NULL, epoch INTEGER NOT NULL, pin TEXT, state TEXT NOT NULL,
    phase TEXT NOT NULL, holder TEXT, wake_at BIGINT, updated_at BIGINT NOT NULL, request_bytes BIGINT NOT NULL,
    artifact_bytes BIGINT NOT NULL, number INTEGER, outcome TEXT, ended_at BIGINT, stripped_back TEXT, recipient TEXT,
    started_at BIGINT, stripped_out TEXT, tickets TEXT, source TEXT, handle TEXT, body TEXT NOT NULL)`,
];

/** The columns of a task that never change, and those that each snapshot sets. */
export const FIXED = ["id", "owner", "context_id", "message_id", "root", "parent", "agent"];
export const CHANGING = [
  ...["version", "epoch", "pin", "state", "phase", "holder", "wake_at", "updated_at"],
  ...["request_bytes", "artifact_bytes", "body"],
];
const SNAPSHOT = [...FIXED, ...CHANGING];

export const APPEND = {
  snapshot: insertionInto("staging", SNAPSHOT),
  withHandoff: insertionInto("staging", [
    ...SNAPSHOT,
    ...["number", "recipient", "outcome", "started_at", "stripped_out", "tickets", "source", "handle"],
  ]),
  withOutcome: insertionInto("staging", [...SNAPSHOT, "outcome", "ended_at", "stripped_back", "number"]),
};

const LAST_OUTCOMES = `SELECT id, number, outcome, ended_at, stripped_back, MAX(rowid) FROM staging
  WHERE ended_at IS NOT NULL GROUP BY id, number`;

/** Moves all staged rows into the tables. It must run in one transaction. */
export const MERGE: Statement[] = [
  // A task has one row at most in which it has ended.
  ...[String(ALL_HOURS), `MAX(0, updated_at / ${HOUR_MS})`].map(
    (hour) => `INSERT INTO tallies (owner, hour, agent, state, size)
      SELECT owner, ${hour}, agent, state, COUNT(*) FROM staging WHERE phase = 'ended' AND parent IS NULL GROUP BY 1, 2, 3, 4
      ON CONFLICT (owner, hour, agent, state) DO UPDATE SET size = size + excluded.size`,
  ),
  `INSERT INTO tasks (${SNAPSHOT.join(", ")})
    SELECT ${SNAPSHOT.join(", ")} FROM staging WHERE rowid IN (SELECT MAX(rowid) FROM staging GROUP BY id)
    ON CONFLICT (id) DO UPDATE SET ${CHANGING.map((column) => `${column} = excluded.${column}`).join(", ")}
    ON CONFLICT DO NOTHING`,
  // First for the handoffs that the table has already. The others then enter it with their outcomes.
  `UPDATE handoffs SET outcome = last.outcome, ended_at = last.ended_at, stripped_back = last.stripped_back
    FROM (${LAST_OUTCOMES}) AS last WHERE handoffs.task = last.id AND handoffs.number = last.number`,
  `INSERT OR IGNORE INTO handoffs
      (task, number, owner, agent, outcome, ended_at, stripped_back, started_at, stripped_out, tickets, source, handle)
    SELECT id, number, owner, recipient, COALESCE(last.outcome, staging.outcome), last.ended_at, last.stripped_back,
      started_at, stripped_out, tickets, source, handle
    FROM staging LEFT JOIN (${LAST_OUTCOMES}) AS last USING (id, number) WHERE handle IS NOT NULL`,
  "DELETE FROM staging",
].map((sql) => ({ sql, moves: true }));
