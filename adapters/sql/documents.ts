import { WaybillError } from "../../protocol/errors.ts";
import { pause } from "../../protocol/timers.ts";
import { BRIEF, type Ledgers, type Shelves } from "../../src/io/documents.ts";
import type { Shelf } from "../../src/tasks/store.ts";
import type { Phase } from "../../src/tasks/task.ts";
import { type Driver, type Query, queryOn } from "./driver.ts";

const REVISIONS = `${BRIEF}revision`;
const REVISION_LIFE_MS = 86_400_000;
const PATIENCE_MS = 10_000;
const MOST_JITTER_MS = 8;
const LISTED = "(SELECT json_array_elements_text(CAST(? AS json)))";

/** One statement, so a node that is paused holds no lock, and a lost race spoils no commit that tasks share. */
const REVISE = `WITH won AS (
    INSERT INTO shelves (kind, name, body) VALUES ('${REVISIONS}', ?, ?)
      ON CONFLICT (kind, name) DO UPDATE SET body = excluded.body WHERE shelves.body = ? RETURNING 1),
  writes AS (SELECT given.* FROM won, json_to_recordset(CAST(? AS json)) AS given (kind text, name text, body text)),
  put AS (
    INSERT INTO shelves (kind, name, body) SELECT kind, name, body FROM writes WHERE body IS NOT NULL
      ON CONFLICT (kind, name) DO UPDATE SET body = excluded.body),
  deleted AS (
    DELETE FROM shelves USING writes WHERE writes.body IS NULL AND shelves.kind = writes.kind AND shelves.name = writes.name)
  SELECT 1 FROM won`;

/** Ledgers on PostgreSQL. Each has a row among the shelves, which a revision must find as it read it. */
export class SqlLedgers implements Ledgers {
  readonly #query: Query;
  readonly #shelves: Shelves;

  constructor(driver: Driver, shelves: Shelves) {
    this.#query = queryOn(driver);
    this.#shelves = shelves;
  }

  async revise<T>(ledger: string, work: (shelves: Shelves) => Promise<T>): Promise<T> {
    const deadline = Date.now() + PATIENCE_MS;
    for (let losses = 0; Date.now() < deadline; losses++) {
      const seen = (await this.revisions([ledger])).get(ledger) ?? "";
      const draft = new Draft(this.#shelves);
      const result = await work(draft);
      if (draft.writes.size === 0) return result;
      const next = JSON.stringify({ until: Date.now() + REVISION_LIFE_MS, id: crypto.randomUUID() });
      const won = await this.#query(REVISE, ledger, next, seen, JSON.stringify([...draft.writes.values()]));
      if (won.length > 0) return result;
      // The longer a node has been losing, the sooner it is back.
      await pause((Math.random() * MOST_JITTER_MS) / (losses + 1));
    }
    throw new WaybillError("STORE_UNAVAILABLE", "Other nodes kept writing first. Try again.", { retryAfter: 1 });
  }

  async revisions(ledgers: string[]): Promise<Map<string, string>> {
    const sql = `SELECT name, body FROM shelves WHERE kind = '${REVISIONS}' AND name = ANY (ARRAY ${LISTED})`;
    const rows = await this.#query<{ name: string; body: string }>(sql, JSON.stringify(ledgers));
    return new Map(rows.map(({ name, body }) => [name, body]));
  }

  async phases(tasks: string[]): Promise<Map<string, Phase>> {
    if (tasks.length === 0) return new Map();
    const sql = `SELECT id, phase FROM tasks WHERE id = ANY (ARRAY ${LISTED})`;
    const rows = await this.#query<{ id: string; phase: Phase }>(sql, JSON.stringify(tasks));
    return new Map(rows.map(({ id, phase }) => [id, phase]));
  }

  atWork(): ReturnType<Ledgers["atWork"]> {
    // PostgreSQL's JSON refuses some texts that an agent may put into a pin, so a pattern reads it.
    return this.#query(`SELECT agent AS target, substring(pin FROM '"agent":"([^"]*)"') AS agent, COUNT(*) AS count
      FROM tasks WHERE phase IN ('sent', 'polling') GROUP BY 1, 2`);
  }

  async sweep(now: number): Promise<void> {
    const until = `CAST(substring(body FROM '^."until":([0-9]+)') AS BIGINT)`;
    await this.#query(`DELETE FROM shelves WHERE kind LIKE '${BRIEF}%' AND ${until} < ?`, now);
  }
}

/** Shelves that keep their writes back. */
class Draft implements Shelves {
  /** One without a body deletes. */
  readonly writes = new Map<string, { kind: string; name: string; body?: string }>();
  readonly #stored: Shelves;

  constructor(stored: Shelves) {
    this.#stored = stored;
  }

  shelf<T>(kind: string): Shelf<T> {
    const write = async (name: string, body?: string) => void this.writes.set(`${kind} ${name}`, { kind, name, body });
    return {
      ...this.#stored.shelf<T>(kind),
      put: (name, value) => write(name, JSON.stringify(value)),
      delete: (name) => write(name),
    };
  }
}
