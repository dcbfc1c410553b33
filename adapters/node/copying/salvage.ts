/** Copies all that is readable of a damaged SQLite store into a sound one. */
import { existsSync, rmSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { hasCode } from "../../../protocol/errors.ts";
import type { Statement } from "../../sql/driver.ts";
import { migrate, versionOf } from "../../sql/migrations.ts";
import { MERGE } from "../../sql/tasks/staging.ts";
import { RECOUNT } from "../../sql/tasks/tallies.ts";
import { SqliteDriver } from "../store/sqlite.ts";
import { tablesOf } from "./rows.ts";
import type { Table } from "./tables.ts";

const ROWS_IN_A_STEP = 64;
/** The first row after damage is looked for one by one at first, and then in strides of this share of the way. */
const STRIDE = 1 / 256;

/** What belonged to a lost task would never be deleted, and counts must agree with the rows that are left. */
const TIDYING: Record<string, string[]> = {
  tasks: [
    "DELETE FROM tasks WHERE NOT json_valid(body) OR NOT json_valid(pin)",
    "DELETE FROM tasks WHERE id IN (SELECT task FROM events WHERE NOT json_valid(body))",
  ],
  payloads: [
    "DELETE FROM payloads WHERE NOT json_valid(body)",
    `DELETE FROM tasks WHERE CASE WHEN json_valid(body) THEN (SELECT SUM(value) FROM json_each(body, '$[0]')) END
      > (SELECT COUNT(*) FROM payloads WHERE task = tasks.id)`,
  ],
  handoffs: [
    "DELETE FROM handoffs WHERE NOT (json_valid(stripped_out) AND json_valid(stripped_back) AND json_valid(tickets))",
  ],
  trail_rows: ["DELETE FROM trail_rows WHERE NOT json_valid(body)"],
  jobs: ["DELETE FROM jobs WHERE NOT json_valid(NULLIF(body, ''))"],
  audit_segments: ["DELETE FROM audit_segments WHERE NOT json_valid(body)"],
  shelves: ["DELETE FROM shelves WHERE NOT json_valid(body)"],
  board_versions: ["DELETE FROM board_versions WHERE NOT json_valid(body)"],
};
const RECOUNTING: Record<string, string[]> = {
  blobs: ["DELETE FROM blobs WHERE (sha256, owner) NOT IN (SELECT sha256, owner FROM blob_uses)"],
  job_bodies: [
    "DELETE FROM job_bodies WHERE NOT json_valid(body)",
    "DELETE FROM jobs WHERE body_id IS NOT NULL AND (task, body_id) NOT IN (SELECT task, id FROM job_bodies)",
    "UPDATE jobs SET is_first = 1 WHERE (lane, number) IN (SELECT lane, MIN(number) FROM jobs GROUP BY lane)",
  ],
  tallies: ["DELETE FROM tallies", ...RECOUNT],
  board_clock: [
    `INSERT INTO board_clock (sequence, forgotten, unowned)
      SELECT last, last, (SELECT COUNT(*) FROM board_keys WHERE kind = 'put' AND owner IS NULL)
      FROM (SELECT COALESCE(MAX(sequence), 0) AS last FROM board_versions) WHERE NOT EXISTS (SELECT 1 FROM board_clock)`,
  ],
  inbox_items: ["DELETE FROM inbox_reports WHERE item NOT IN (SELECT id FROM inbox_items)"],
};

/** Where a rebuilt store's damaged pages are kept. */
export function damagedFileOf(path: string): string {
  return `${path}.damaged`;
}

/** Fills `copy`, a new database, from the store at `path`. Returns the number of tasks that it has saved. */
export async function salvage(source: SqliteDriver, path: string, copy: SqliteDriver): Promise<number> {
  // A served store's `query` would wait for this very rebuild.
  const reader = { query: async <Row>(statement: Statement) => source.rows<Row>(statement) };
  await migrate(copy, await versionOf(reader).catch(ifDamaged(undefined)));
  const present = (await tablesOf(reader)).map(({ name }) => name);
  const tables = await tablesOf(copy);
  copy.exec("PRAGMA synchronous = OFF");
  copy.rows({ sql: "ATTACH ? AS damaged", params: [path] });
  try {
    // One snapshot of the source would need one transaction here, which any damage undoes.
    for (const table of tables) if (present.includes(table.name)) await salvageTable(copy, table);
  } finally {
    copy.exec("DETACH damaged; PRAGMA synchronous = FULL");
  }
  const each = (statements: Record<string, string[]>) => tables.flatMap(({ name }) => statements[name] ?? []);
  const having = (column: string) => tables.filter(({ columns }) => columns.some(({ name }) => name === column));
  const tidying = [
    ...(tables.some(({ name }) => name === "staging") ? MERGE.map(({ sql }) => sql) : []),
    ...each(TIDYING),
    ...having("body").map(({ name }) => `DELETE FROM ${name} WHERE substr(CAST(body AS BLOB), -1) = x'00'`),
    "DELETE FROM handoffs WHERE substr(CAST(handle AS BLOB), -1) = x'00'",
    // An inbox counts its open items, and ends them itself at their deadlines.
    ...having("task").map(({ name }) => {
      const closed = name === "inbox_items" ? "AND state NOT IN ('reserved', 'offered', 'leased')" : "";
      return `DELETE FROM ${name} WHERE task NOT IN (SELECT id FROM tasks) ${closed}`;
    }),
    ...each(RECOUNTING),
  ];
  await copy.batch(tidying.map((sql) => ({ sql })));
  return copy.rows<{ total: number }>({ sql: "SELECT COUNT(*) AS total FROM tasks" })[0]?.total ?? 0;
}

/**
 * Replaces a store with what is readable of it, in one transaction, and keeps its old pages beside it. Nothing may
 * write to it meanwhile. Returns the number of tasks that it still has.
 */
export async function rebuild(store: SqliteDriver, path: string): Promise<number> {
  const [draft, damaged] = [`${path}.rebuilt`, damagedFileOf(path)];
  const remove = (file: string) => {
    for (const suffix of ["", "-wal", "-shm", "-journal"]) rmSync(file + suffix, { force: true });
  };
  remove(draft);
  const copy = new SqliteDriver(draft);
  try {
    const tasks = await salvage(store, path, copy);
    // The first copy has the most that an expert could still recover.
    if (!existsSync(damaged)) {
      await store.copyPagesTo(damaged).catch((error: unknown) => {
        remove(damaged);
        throw error;
      });
    }
    await copy.copyPagesTo(path);
    return tasks;
  } finally {
    await copy.close();
    remove(draft);
  }
}

async function salvageTable(copy: SqliteDriver, { name, columns }: Table): Promise<void> {
  const list = columns.map((column) => `"${column.name}"`).join(", ");
  const addresses = `SELECT rowid AS address FROM damaged."${name}" WHERE rowid > ? ORDER BY rowid LIMIT ?`;
  const insertion = `INSERT OR IGNORE INTO main."${name}" (${list})
    SELECT ${list} FROM damaged."${name}" WHERE rowid > ? ORDER BY rowid LIMIT ?`;
  /** Returns the address of the last row that it has copied, `null` at the table's end, and undefined at damage. */
  const copyRows = async (after: number, limit: number) => {
    const rows = await copy.query<{ address: number }>({ sql: addresses, params: [after, limit] });
    await copy.query({ sql: insertion, params: [after, limit] });
    return rows.at(-1)?.address ?? null;
  };

  copy.exec(`DELETE FROM main."${name}"`);
  for (let last = 0, leap = 0; last + leap < Number.MAX_SAFE_INTEGER; ) {
    const many = leap > 0 ? undefined : await copyRows(last, ROWS_IN_A_STEP).catch(ifDamaged(undefined));
    const next = many === undefined ? await copyRows(last + leap, 1).catch(ifDamaged(undefined)) : many;
    if (next === null) return;
    if (next === undefined) leap += Math.ceil((leap + 1) * STRIDE);
    else [last, leap] = [next, 0];
    await setImmediate();
  }
}

function ifDamaged<T>(value: T): (error: unknown) => T {
  return (error) => {
    if (hasCode(error, "STORE_DAMAGED")) return value;
    throw error;
  };
}
