import { closeSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { backup, DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from "@photostructure/sqlite";
import { WaybillError } from "../../../protocol/errors.ts";
import { yieldTurn } from "../../../protocol/timers.ts";
import { conflict, type Driver, type SqlValue, type Statement, together } from "../../sql/driver.ts";
import { Hints } from "../../sql/hints.ts";
import { MicroBatch } from "../micro-batch.ts";
import { translated } from "./sqlite-errors.ts";

export const IN_MEMORY = ":memory:";
export const BUSY_MS = 5000;
/** A batch with a longer value is heavy work. It waits for a turn, and shares its commit with no call. */
const LARGE_VALUE = 2 ** 20;
const PAGES_IN_A_STEP = 4096;

/** SQLite would create the file readable by all. Its journals take the same mode. */
function createPrivately(path: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  try {
    closeSync(openSync(path, "wx", 0o600));
  } catch (error) {
    if (Reflect.get(Object(error), "code") !== "EEXIST") throw error;
  }
}

export function openDatabase(path: string): DatabaseSyncInstance {
  if (path !== IN_MEMORY) createPrivately(path);
  return new DatabaseSync(path);
}

const hasNul = (value: SqlValue | undefined): value is string => typeof value === "string" && value.includes("\0");

const isLarge = (value: SqlValue) => typeof value === "string" && value.length > LARGE_VALUE;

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
    // Without a journal file it needs no room on the disk.
    lock.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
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
  /** Set when a row is deleted, for whoever erases its traces to reset. */
  protected hasDeleted = false;
  readonly #database: DatabaseSyncInstance;
  readonly #prepared = new Map<string, StatementSyncInstance>();
  readonly #writers = new MicroBatch();
  #waiting: { statements: Statement[]; resolve(): void; reject(error: unknown): void }[] = [];
  #hasWritten = false;

  constructor(path: string) {
    this.#database = openDatabase(path);
    try {
      this.#database.exec(`PRAGMA busy_timeout = ${BUSY_MS}`);
      // Only a database without pages takes this setting for free.
      if (this.pragma("page_count") === 0) this.#database.exec("PRAGMA auto_vacuum = INCREMENTAL");
      this.#database.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON");
    } catch (error) {
      this.#database.close();
      throw translated(error);
    }
  }

  async query<Row>(statement: Statement): Promise<Row[]> {
    return this.rows(statement);
  }

  /** Does what `query` does, before anything else can run. */
  rows<Row>(statement: Statement): Row[] {
    const { sql, params = [] } = keepingNul(statement);
    try {
      return this.#prepare(sql).all(...params) as Row[];
    } catch (error) {
      throw translated(error);
    }
  }

  /** Runs SQL without keeping it prepared. Many pragmas take effect as they are prepared, and so only once. */
  exec(sql: string): void {
    try {
      this.#database.exec(sql);
    } catch (error) {
      throw translated(error);
    }
  }

  /** Reads a pragma that is a number. */
  pragma(name: string): number {
    return Number(Object.values(this.rows<object>({ sql: `PRAGMA ${name}` })[0] ?? {})[0]);
  }

  async size(): Promise<number> {
    return (this.pragma("page_count") - this.pragma("freelist_count")) * this.pragma("page_size");
  }

  /** Replaces all pages of the database at `path` with this one's, in one transaction. */
  async copyPagesTo(path: string): Promise<void> {
    createPrivately(path);
    await backup(this.#database, path, { rate: PAGES_IN_A_STEP });
  }

  batch(statements: Statement[]): Promise<void> {
    if (statements.some(({ params }) => params?.some(isLarge)))
      return yieldTurn().then(() => this.commitAlone(statements));
    return new Promise((resolve, reject) => {
      const gathered = this.#writers.join();
      if (this.#waiting.push({ statements, resolve, reject }) === 1) void gathered.then(() => this.#flush());
    });
  }

  async close(): Promise<void> {
    this.#flush();
    try {
      this.lastCheckpoint();
    } catch {
      // On a full disk, the journal keeps what it has.
    }
    this.#database.close();
  }

  /** Closing does this only once every prepared statement has been collected. A reader leaves it to the writer. */
  protected lastCheckpoint(): void {
    if (this.#hasWritten) this.#database.exec("PRAGMA wal_checkpoint(PASSIVE)");
  }

  /** Commits one batch, which has no other to share its commit with or has failed together with them. */
  protected commitAlone(statements: Statement[]): void {
    this.commit(statements);
  }

  protected commit(statements: Iterable<Statement>): void {
    try {
      this.#prepare("BEGIN IMMEDIATE").run();
      for (const statement of statements) {
        const { sql, params = [] } = keepingNul(statement);
        const { changes } = this.#prepare(sql).run(...params);
        if (changes === 0 && statement.guard) throw conflict();
        if (changes === 0) continue;
        this.#hasWritten = true;
        this.hasDeleted ||= sql.startsWith("DELETE") && !statement.moves;
      }
      this.#prepare("COMMIT").run();
    } catch (error) {
      // On a full disk, SQLite has rolled back already.
      if (this.#database.isTransaction) this.#database.exec("ROLLBACK");
      throw translated(error);
    }
  }

  #flush(): void {
    const group = this.#waiting;
    this.#waiting = [];
    if (group.length > 1) {
      try {
        this.commit(together(group.map(({ statements }) => statements)));
        for (const { resolve } of group) resolve();
        return;
      } catch {
        // One batch must not fail the others: each gets a commit of its own.
      }
    }
    for (const { statements, resolve, reject } of group) {
      try {
        this.commitAlone(statements);
        resolve();
      } catch (error) {
        reject(error);
      }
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
