/** The tables of the audit log, the usage and the budgets, and what a task's commit adds to them. */
import { PERIODS, periodAt } from "../../../src/config/sections/money.ts";
import { bounded } from "../../../src/reporting/audit/event.ts";
import type { Charge, LogEntry } from "../../../src/tasks/store.ts";
import type { Statement } from "../driver.ts";
import { ownerLock } from "../tasks/tallies.ts";

export const AUDIT_TABLES = [
  // SQLite has the column `rowid` unasked, and with no index to write. A copy of the store leaves it out.
  "CREATE TABLE audit_queue (/*pg rowid BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, */ body TEXT NOT NULL)",
  `CREATE TABLE audit_segments (
    first_seq BIGINT PRIMARY KEY, last_seq BIGINT NOT NULL, ended_at BIGINT NOT NULL,
    previous TEXT NOT NULL, hash TEXT NOT NULL, checkpoint TEXT NOT NULL, body TEXT NOT NULL)`,
  "CREATE INDEX audit_segments_by_end ON audit_segments (ended_at, first_seq)",
  `CREATE TABLE usage_hours (
    hour BIGINT NOT NULL, caller TEXT NOT NULL, agent TEXT NOT NULL, skill TEXT NOT NULL, roles TEXT NOT NULL,
    day BIGINT NOT NULL, calls BIGINT NOT NULL, failures BIGINT NOT NULL, ms BIGINT NOT NULL, tokens BIGINT NOT NULL,
    micros BIGINT NOT NULL, PRIMARY KEY (hour, caller, agent, skill, roles))`,
  `CREATE TABLE traffic_minutes (
    minute BIGINT NOT NULL, band INTEGER NOT NULL, calls BIGINT NOT NULL, failures BIGINT NOT NULL, ms BIGINT NOT NULL,
    PRIMARY KEY (minute, band))`,
  // For each kind of period: when the latest began in which the caller has spent, and how much.
  `CREATE TABLE spending (caller TEXT PRIMARY KEY,
    hour_start BIGINT NOT NULL, hour_micros BIGINT NOT NULL, day_start BIGINT NOT NULL, day_micros BIGINT NOT NULL,
    week_start BIGINT NOT NULL, week_micros BIGINT NOT NULL, month_start BIGINT NOT NULL, month_micros BIGINT NOT NULL)`,
];

/** A charge adds to its own period, begins a later one, and leaves an earlier one alone. */
const CHARGE = `INSERT INTO spending (caller, ${PERIODS.map((period) => `${period}_start, ${period}_micros`).join(", ")})
  VALUES (?${", ?, ?".repeat(PERIODS.length)}) ON CONFLICT (caller) DO UPDATE SET ${PERIODS.map((period) => {
    const [start, micros] = [`${period}_start`, `${period}_micros`];
    const isLater = `excluded.${start} > spending.${start}`;
    return `${start} = CASE WHEN ${isLater} THEN excluded.${start} ELSE spending.${start} END,
      ${micros} = CASE WHEN ${isLater} THEN excluded.${micros}
        WHEN excluded.${start} = spending.${start} THEN spending.${micros} + excluded.${micros} ELSE spending.${micros} END`;
  }).join(", ")}`;

export function chargeOf({ caller, at, micros }: Charge) {
  const params = [bounded(caller), ...PERIODS.flatMap((period) => [periodAt(period, at).start, micros])];
  return { sql: CHARGE, params, lock: ownerLock(caller) } satisfies Statement;
}

export function insertionOfEvent(event: object): Statement {
  return { sql: "INSERT INTO audit_queue (body) VALUES (?)", params: [JSON.stringify(event)] };
}

export function insertionOfAudit(entries: LogEntry[] = []): Statement[] {
  const statements: Statement[] = [];
  for (const entry of entries) {
    if (entry.log === "audit") statements.push(insertionOfEvent(entry.body));
    if (entry.log === "spending") statements.push(chargeOf(entry.body));
  }
  return statements;
}
