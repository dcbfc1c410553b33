import { WaybillError } from "../../../protocol/errors.ts";
import type { Keys } from "../../../src/auth/keys/keyring.ts";
import type { Driver } from "../../sql/driver.ts";
import { migrate } from "../../sql/migrations.ts";
import { MERGE } from "../../sql/tasks/staging.ts";
import { PostgresSession } from "../postgres/connection.ts";
import { adoptKeys } from "../store/key-check.ts";
import { IN_MEMORY, SqliteDriver } from "../store/sqlite.ts";
import { postgresRows, sqliteRows, tablesOf } from "./rows.ts";
import { type CopyProgress, copyTable, countRows, type Rows, type Table } from "./tables.ts";

export interface CopyOptions {
  /** The source's keys, if they are known. The target then refuses a node with other keys. */
  keys: Keys | undefined;
  report(progress: CopyProgress): void;
}

/** Copies a SQLite store into an empty PostgreSQL one, in one transaction. Returns the number of rows. */
export async function copyStore(source: Driver, url: string, { keys, report }: CopyOptions): Promise<number> {
  // A gateway that was killed has left its latest tasks staged, where PostgreSQL would never look.
  await source.batch(MERGE);
  const session = await PostgresSession.open(url);
  try {
    await session.migrate();
    const [from, to] = [sqliteRows(source), postgresRows(session)];
    const tables = await tablesOfEmpty(to);
    const names = tables.map(({ name }) => `"${name}"`).join(", ");
    await session.query({ sql: "BEGIN; SET LOCAL enable_seqscan = off; SET LOCAL jit = off" });
    await session.query({ sql: `LOCK TABLE ${names}` });
    // Check again under the lock. The first check keeps us from locking a store that is in use.
    await tablesOfEmpty(to);
    await session.query({ sql: `TRUNCATE ${names}` });
    let rows = 0;
    for (const table of tables) rows += await copyTable(table, { from, to, report });
    if (keys) await adoptKeys(session, keys);
    await session.query({ sql: `ANALYZE ${names}` });
    await session.query({ sql: "COMMIT" });
    return rows;
  } finally {
    await session.close();
  }
}

/** Returns the store's tables. Throws if any has more rows than in a new store. */
async function tablesOfEmpty(target: Rows): Promise<Table[]> {
  const database = new SqliteDriver(IN_MEMORY);
  try {
    await migrate(database);
    const tables = await tablesOf(database);
    for (const table of tables) {
      if ((await countRows(target, table)) <= (await countRows({ database }, table))) continue;
      const message = `The target is not empty: it has rows in ${table.name}. Copy into a new database, before any gateway starts on it.`;
      throw new WaybillError("INVALID_PARAMS", message);
    }
    return tables;
  } finally {
    await database.close();
  }
}
