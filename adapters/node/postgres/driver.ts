import pg from "pg";
import { conflict, type Driver, type Statement } from "../../sql/driver.ts";
import { NotifiedHints } from "./hints.ts";

/** How many transactions one node has open at once. The batches that arrive meanwhile share the next. */
const MOST_COMMITS = 2;
const MOST_CONNECTIONS = 10;
const CONNECT_MS = 3000;
const QUERY_MS = 10_000;
/** The server ends the transaction of a node that is paused, so that its locks don't outlast its lease. */
const IDLE_IN_TRANSACTION_MS = 5000;

interface Batch {
  statements: Statement[];
  resolve(): void;
  reject(error: unknown): void;
}

/** Every number that we store is a safe integer. */
const types = {
  getTypeParser: (id: number) =>
    id === pg.types.builtins.INT8 || id === pg.types.builtins.NUMERIC ? Number : pg.types.getTypeParser(id),
};

export class PostgresDriver implements Driver {
  readonly hints: NotifiedHints;
  readonly #pool: pg.Pool;
  readonly #prepared = new Map<string, { name: string; text: string }>();
  #waiting: Batch[] = [];
  #commits = 0;

  constructor(url: string) {
    const options = {
      connectionString: url,
      application_name: "waybill",
      connectionTimeoutMillis: CONNECT_MS,
      query_timeout: QUERY_MS,
      idle_in_transaction_session_timeout: IDLE_IN_TRANSACTION_MS,
      keepAlive: true,
    };
    this.#pool = new pg.Pool({ ...options, types, max: MOST_CONNECTIONS, pipeline: true });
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
      const [, ...results] = await Promise.all([
        client.query("BEGIN"),
        ...statements.map((statement) => client.query(this.#compile(statement))),
      ]);
      if (statements.some(({ guard }, index) => guard && !results[index]?.rowCount)) throw conflict();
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
      let count = 0;
      const text = sql.replaceAll("?", () => `$${++count}`);
      // Ids and keys are compared byte by byte, as SQLite does, whatever the database's locale.
      prepared = {
        name: `waybill-${this.#prepared.size}`,
        text: /^(CREATE|ALTER) TABLE/.test(text) ? text.replace(/\bTEXT\b/g, 'TEXT COLLATE "C"') : text,
      };
      this.#prepared.set(sql, prepared);
    }
    return { ...prepared, values: params };
  }
}
