/** How we connect to PostgreSQL, and how the store's statements become its own. */
import pg from "pg";
import type { Statement } from "../../sql/driver.ts";

const CONNECT_MS = 3000;

/** Every number that we store is a safe integer. */
const types = {
  getTypeParser: (id: number) =>
    id === pg.types.builtins.INT8 || id === pg.types.builtins.NUMERIC ? Number : pg.types.getTypeParser(id),
};

export function optionsOf(url: string): pg.ClientConfig {
  const address = new URL(url);
  // So that `sslmode` means what it does to psql.
  address.searchParams.set("uselibpqcompat", "true");
  return {
    connectionString: address.href,
    application_name: "waybill",
    connectionTimeoutMillis: CONNECT_MS,
    keepAlive: true,
    types,
  };
}

export function textOf(sql: string): string {
  let count = 0;
  const text = sql.replaceAll("?", () => `$${++count}`);
  // Ids and keys are compared byte by byte, as SQLite does, whatever the database's locale.
  return /^(CREATE|ALTER) TABLE/.test(text) ? text.replace(/\bTEXT\b/g, 'TEXT COLLATE "C"') : text;
}

/** One connection, for work that may take long or that needs one transaction. Its locks end with it. */
export class Session {
  readonly #client: pg.Client;

  static async open(url: string): Promise<Session> {
    const client = new pg.Client(optionsOf(url)).on("error", () => {});
    await client.connect();
    return new Session(client);
  }

  private constructor(client: pg.Client) {
    this.#client = client;
  }

  async query<Row>({ sql, params }: Statement): Promise<Row[]> {
    return (await this.#client.query(textOf(sql), params)).rows;
  }

  async batch(statements: Statement[]): Promise<void> {
    for (const statement of [{ sql: "BEGIN" }, ...statements, { sql: "COMMIT" }]) await this.query(statement);
  }

  close(): Promise<void> {
    return this.#client.end();
  }
}
