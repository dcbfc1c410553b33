import { closeSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from "@photostructure/sqlite";
import { WaybillError } from "../../../protocol/errors.ts";
import { conflict, type Driver, type SqlValue, type Statement, together } from "../../sql/driver.ts";
import { Hints } from "../../sql/hints.ts";
import { MicroBatch } from "../micro-batch.ts";

export const IN_MEMORY = ":memory:";

function openDatabase(path: string): DatabaseSyncInstance {
  if (path !== IN_MEMORY) {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    // SQLite would create the file readable by all. Its journals take the same mode.
    try {
      closeSync(openSync(path, "wx", 0o600));
    } catch (error) {
      if (Reflect.get(Object(error), "code") !== "EEXIST") throw error;
    }
  }
  return new DatabaseSync(path);
}

const hasNul = (value: SqlValue | undefined): value is string => typeof value === "string" && value.includes("\0");

/** The binding ends a text at its first NUL, so such a text goes as bytes. */
function keepingNul(statement: Statement): { sql: string; params?: (SqlValue | Uint8Array)[] } {
  const { sql, params } = statement;
  if (!params?.some(hasNul)) return statement;
  let index = 0;
  return {
    sql: sql.replaceAll("?", () => (hasNul(params[index++]) ? "CAST(? AS TEXT)" : "?")),
    params: params.map((value) => (hasNul(value) ? Buffer.from(value) : value)),
  };
}

/** Makes this the only gateway on a database, until the returned function is called or the process dies. */
export function lockDatabase(path: string): () => void {
  if (path === IN_MEMORY) return () => {};
  const lock = openDatabase(`${path}.lock`);
  try {
    lock.exec("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE");
  } catch (error) {
    lock.close();
    if (!/locked/.test(String(error))) throw error;
    throw new WaybillError(
      "STORE_IN_USE",
      `Another gateway is using ${path}. Stop it, or give this one its own store.`,
    );
  }
  return () => lock.close();
}

/** SQLite, with a sync on every commit. Batches that arrive close together share that commit. */
export class SqliteDriver implements Driver {
  readonly hints = new Hints();
  readonly #database: DatabaseSyncInstance;
  readonly #prepared = new Map<string, StatementSyncInstance>();
  readonly #writers = new MicroBatch();
  #waiting: { statements: Statement[]; resolve(): void; reject(error: unknown): void }[] = [];

  constructor(path: string) {
    this.#database = openDatabase(path);
    this.#database.exec("PRAGMA busy_timeout = 5000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
  }

  async query<Row>(statement: Statement): Promise<Row[]> {
    const { sql, params = [] } = keepingNul(statement);
    return this.#prepare(sql).all(...params) as Row[];
  }

  batch(statements: Statement[]): Promise<void> {
    return new Promise((resolve, reject) => {
      const gathered = this.#writers.join();
      if (this.#waiting.push({ statements, resolve, reject }) === 1) void gathered.then(() => this.#flush());
    });
  }

  async close(): Promise<void> {
    this.#flush();
    try {
      // Closing does this only once every prepared statement has been collected.
      this.#database.exec("PRAGMA wal_checkpoint(PASSIVE)");
    } catch {
      // On a full disk, the journal keeps what it has.
    }
    this.#database.close();
  }

  #flush(): void {
    const group = this.#waiting;
    this.#waiting = [];
    if (group.length > 1) {
      try {
        this.#commit(together(group.map(({ statements }) => statements)));
        for (const { resolve } of group) resolve();
        return;
      } catch {
        // One batch must not fail the others: each gets a commit of its own.
      }
    }
    for (const { statements, resolve, reject } of group) {
      try {
        this.#commit(statements);
        resolve();
      } catch (error) {
        reject(error);
      }
    }
  }

  #commit(statements: Statement[]): void {
    this.#prepare("BEGIN IMMEDIATE").run();
    try {
      for (const statement of statements) {
        const { sql, params = [] } = keepingNul(statement);
        if (this.#prepare(sql).run(...params).changes === 0 && statement.guard) throw conflict();
      }
      this.#prepare("COMMIT").run();
    } catch (error) {
      try {
        this.#prepare("ROLLBACK").run();
      } catch {
        // On a full disk, SQLite has rolled back already.
      }
      throw error;
    }
  }

  #prepare(sql: string): StatementSyncInstance {
    let prepared = this.#prepared.get(sql);
    if (!prepared) {
      prepared = this.#database.prepare(sql);
      this.#prepared.set(sql, prepared);
    }
    return prepared;
  }
}
