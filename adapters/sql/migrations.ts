import { WaybillError } from "../../protocol/errors.ts";
import { AUDIT_TABLES } from "./audit/rows.ts";
import { BOARD_LABELS, BOARD_SHARES, BOARD_TABLES } from "./board/rows.ts";
import { CLUSTER_TABLES } from "./cluster/rows.ts";
import { DEPOSIT_TABLES } from "./deposits.ts";
import type { Driver } from "./driver.ts";
import { INBOX_SHARES, INBOX_TABLES } from "./inbox/rows.ts";
import { JOB_QUEUES } from "./jobs.ts";
import { LIST_INDEXES } from "./tasks/lists.ts";
import { PAYLOAD_TABLES } from "./tasks/payloads.ts";
import { STAGING_TABLES } from "./tasks/staging.ts";
import { TALLY_TABLES } from "./tasks/tallies.ts";
import { TRAIL_TABLES } from "./tasks/trail.ts";

/** Each entry is one version of the store. Never change one that is released: add the next. */
const MIGRATIONS: readonly (readonly string[])[] = [
  [
    // A large value comes last in its row, so that SQLite reads the others without passing over it.
    `CREATE TABLE tasks (
      id TEXT PRIMARY KEY, owner TEXT NOT NULL, context_id TEXT NOT NULL, message_id TEXT,
      root TEXT NOT NULL, parent TEXT, agent TEXT NOT NULL, pin TEXT, state TEXT NOT NULL, phase TEXT NOT NULL,
      version INTEGER NOT NULL, epoch INTEGER NOT NULL, holder TEXT, wake_at BIGINT,
      updated_at BIGINT NOT NULL, body TEXT NOT NULL)`,
    "CREATE INDEX tasks_by_owner ON tasks (owner, updated_at, id)",
    "CREATE INDEX tasks_by_phase ON tasks (phase, updated_at, id)",
    "CREATE INDEX tasks_by_context ON tasks (owner, context_id, updated_at, id)",
    "CREATE UNIQUE INDEX tasks_by_message ON tasks (owner, message_id) WHERE message_id IS NOT NULL",
    "CREATE INDEX tasks_by_parent ON tasks (parent) WHERE parent IS NOT NULL",
    "CREATE INDEX tasks_by_wake ON tasks (wake_at) WHERE wake_at IS NOT NULL",
    "CREATE TABLE events (task TEXT NOT NULL, number INTEGER NOT NULL, body TEXT NOT NULL, PRIMARY KEY (task, number))",
    `CREATE TABLE handoffs (
      task TEXT NOT NULL, number INTEGER NOT NULL, owner TEXT NOT NULL, agent TEXT NOT NULL, outcome TEXT NOT NULL,
      started_at BIGINT NOT NULL, ended_at BIGINT, stripped_out TEXT NOT NULL, stripped_back TEXT,
      tickets TEXT NOT NULL, handle TEXT NOT NULL, PRIMARY KEY (task, number))`,
    "CREATE TABLE blobs (sha256 TEXT NOT NULL, owner TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (sha256, owner))",
    `CREATE TABLE blob_uses (
      sha256 TEXT NOT NULL, owner TEXT NOT NULL, task TEXT NOT NULL, PRIMARY KEY (sha256, owner, task))`,
    "CREATE INDEX blob_uses_by_task ON blob_uses (task)",
    `CREATE TABLE jobs (
      lane TEXT NOT NULL, number BIGINT NOT NULL, kind TEXT NOT NULL, owner TEXT NOT NULL, task TEXT NOT NULL,
      wake_at BIGINT NOT NULL, attempts INTEGER NOT NULL, body TEXT NOT NULL, PRIMARY KEY (lane, number))`,
    "CREATE INDEX jobs_by_wake ON jobs (wake_at)",
    "CREATE INDEX jobs_by_task ON jobs (task)",
    "CREATE TABLE shelves (kind TEXT NOT NULL, name TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (kind, name))",
  ],
  BOARD_TABLES,
  INBOX_TABLES,
  [...TALLY_TABLES, ...LIST_INDEXES],
  CLUSTER_TABLES,
  DEPOSIT_TABLES,
  [
    ...PAYLOAD_TABLES,
    ...JOB_QUEUES,
    ...INBOX_SHARES,
    ...BOARD_SHARES,
    ...BOARD_LABELS,
    ...TRAIL_TABLES,
    ...AUDIT_TABLES,
  ],
  STAGING_TABLES,
];

/** Returns the store's version. Throws if it is newer than we know. */
export async function versionOf(driver: Pick<Driver, "query">): Promise<number> {
  const [row] = await driver.query<{ latest: number | null }>({ sql: "SELECT MAX(version) AS latest FROM migrations" });
  const current = row?.latest ?? 0;
  if (current <= MIGRATIONS.length) return current;
  throw new WaybillError(
    "STORE_TOO_NEW",
    `The store is at version ${current}, and this Waybill knows up to ${MIGRATIONS.length}. Run a newer Waybill.`,
  );
}

/** Brings a store up to date, in one transaction. A newer one is refused untouched. */
export async function migrate(driver: Pick<Driver, "query" | "batch">, version = MIGRATIONS.length): Promise<void> {
  await driver.batch([{ sql: "CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY)" }]);
  const current = await versionOf(driver);
  const steps = MIGRATIONS.slice(current, version).flatMap((statements, index) => [
    { sql: "INSERT INTO migrations (version) VALUES (?)", params: [current + index + 1] },
    ...statements.map((sql) => ({ sql })),
  ]);
  if (steps.length > 0) await driver.batch(steps);
}
