import pg from "pg";
import { conflict, type Driver, type Statement } from "../../sql/driver.ts";
import { migrate } from "../../sql/migrations.ts";
import { optionsOf, Session, textOf } from "./connection.ts";
import { NotifiedHints } from "./hints.ts";

/** How many transactions one node has open at once. The batches that arrive meanwhile share the next. */
const MOST_COMMITS = 2;
const MOST_CONNECTIONS = 10;
const QUERY_MS = 10_000;
/** The server ends the transaction of a node that is paused, so that its locks don't outlast its lease. */
const IDLE_IN_TRANSACTION_MS = 5000;

interface Batch {
  statements: Statement[];
  resolve(): void;
  reject(error: unknown): void;
}

export class PostgresDriver implements Driver {
  readonly hints: NotifiedHints;
  readonly #pool: pg.Pool;
  readonly #prepared = new Map<string, { name: string; text: string }>();
  #waiting: Batch[] = [];
  #commits = 0;

  /** Brings the database up to date first. Nodes that start together take turns at that. */
  static async open(url: string): Promise<PostgresDriver> {
    const session = await Session.open(url);
    try {
      await session.query({ sql: "SELECT pg_advisory_lock(hashtext('waybill migrations'))" });
      await migrate(session);
    } finally {
      await session.close();
    }
    return new PostgresDriver(url);
  }

  private constructor(url: string) {
    const options = {
      ...optionsOf(url),
      query_timeout: QUERY_MS,
      idle_in_transaction_session_timeout: IDLE_IN_TRANSACTION_MS,
    };
    this.#pool = new pg.Pool({ ...options, max: MOST_CONNECTIONS, pipeline: true });
    // A connection that dies fails its own queries, and the pool makes another.
    this.#pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
    this.hints = new NotifiedHints(options);
  }

  async query<Row>(statement: Statement): Promise<Row[]> {
    return (await this.#pool.query(this.#compile(statement))).rows;
  }

  batch(statements: Statement[]): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.#waiting.push({ statements, resolve, reject }) === 1) setImmediate(() => this.#flush());
    });
  }

  async close(): Promise<void> {
    await this.batch([]).catch(() => {});
    await Promise.all([this.hints.close(), this.#pool.end()]);
  }

  async #flush(): Promise<void> {
    if (this.#commits >= MOST_COMMITS) return;
    this.#commits++;
    while (this.#waiting.length > 0) await this.#settle(this.#waiting.splice(0));
    this.#commits--;
  }

  async #settle(group: Batch[]): Promise<void> {
    const progress = { mayHaveCommitted: false };
    try {
      await this.#commit(
        group.flatMap(({ statements }) => statements),
        progress,
      );
      for (const { resolve } of group) resolve();
    } catch (error) {
      // One batch must not fail the others: each gets a commit of its own.
      if (group.length > 1 && !progress.mayHaveCommitted)
        await Promise.all(group.map((batch) => this.#settle([batch])));
      else for (const { reject } of group) reject(error);
    }
  }

  /** Two round trips: all the statements, and once their guards have held, the commit. */
  async #commit(statements: Statement[], progress: { mayHaveCommitted: boolean }): Promise<void> {
    if (statements.length === 0) return;
    const client = await this.#pool.connect();
    try {
      const sent = [{ sql: "BEGIN" }, ...statements].map(async (statement: Statement) => {
        const { rowCount } = await client.query(this.#compile(statement));
        if (statement.guard && !rowCount) throw conflict();
      });
      // The first failure is the cause. Statements after a broken guard run all the same, and may fail by it.
      for (const result of await Promise.allSettled(sent)) if (result.status === "rejected") throw result.reason;
      progress.mayHaveCommitted = true;
      await client.query("COMMIT");
      client.release();
    } catch (error) {
      client.release(await client.query("ROLLBACK").then(() => false, Boolean));
      throw error;
    }
  }

  #compile({ sql, params = [] }: Statement): pg.QueryConfig {
    let prepared = this.#prepared.get(sql);
    if (!prepared) {
      prepared = { name: `waybill-${this.#prepared.size}`, text: textOf(sql) };
      this.#prepared.set(sql, prepared);
    }
    return { ...prepared, values: params };
  }
}
