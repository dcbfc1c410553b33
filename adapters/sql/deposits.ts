import type { DepositRow, DepositStore, SeenRow } from "../../src/boundary/markers/deposit-store.ts";
import { type Driver, type Query, queryOn, unavailable } from "./driver.ts";
import { ownerLock } from "./tasks/tallies.ts";

/** A Durable Object takes 100 parameters in a statement. */
const REFS_IN_A_QUERY = 96;

export const DEPOSIT_TABLES = [
  `CREATE TABLE deposits (
    owner TEXT NOT NULL, ref TEXT NOT NULL, scope TEXT NOT NULL, agent TEXT NOT NULL, seen_at BIGINT NOT NULL,
    watched_at BIGINT, body TEXT NOT NULL, PRIMARY KEY (owner, ref))`,
  "CREATE INDEX deposits_by_age ON deposits (seen_at)",
  "CREATE INDEX watched_deposits ON deposits (scope, watched_at) WHERE watched_at IS NOT NULL",
];

export class SqlDeposits implements DepositStore {
  readonly #driver: Driver;
  readonly #query: Query;

  constructor(driver: Driver) {
    this.#driver = driver;
    this.#query = queryOn(driver);
  }

  put(owner: string, rows: readonly SeenRow[], at: number): Promise<void> {
    const sql = `INSERT INTO deposits (owner, ref, scope, agent, seen_at, watched_at, body) VALUES (?, ?, ?, ?, ?, ?, ?)
      ON CONFLICT (owner, ref) DO UPDATE SET seen_at = excluded.seen_at, body = excluded.body,
        watched_at = COALESCE(excluded.watched_at, deposits.watched_at)`;
    const statements = rows.map(({ ref, scope, agent, body, isWatched }) => ({
      sql,
      params: [owner, ref, scope, agent, at, isWatched ? at : null, body],
      lock: ownerLock(owner),
    }));
    return this.#driver.batch(statements).catch(unavailable);
  }

  async get(owner: string, refs: readonly string[], since: number): Promise<DepositRow[]> {
    const rows: DepositRow[] = [];
    for (let start = 0; start < refs.length; start += REFS_IN_A_QUERY) {
      // Pad the list, so that the SQL is the same for any number of refs: drivers keep each text prepared.
      const some = Array.from({ length: REFS_IN_A_QUERY }, (_, index) => refs[start + index] ?? "");
      const sql = `SELECT ref, scope, agent, body FROM deposits
        WHERE owner = ? AND ref IN (${some.map(() => "?")}) AND seen_at + 0 > ?`;
      rows.push(...(await this.#query<DepositRow>(sql, owner, ...some, since)));
    }
    return rows;
  }

  watched(scope: string, since: number, limit: number): Promise<DepositRow[]> {
    const sql = `SELECT ref, scope, agent, body FROM deposits
      WHERE scope = ? AND watched_at IS NOT NULL AND seen_at + 0 > ? ORDER BY watched_at DESC LIMIT ?`;
    return this.#query(sql, scope, since, limit);
  }

  async prune(cutoff: number, limit: number): Promise<number | undefined> {
    const oldest = await this.#query<{ owner: string; ref: string; seen_at: number }>(
      "SELECT owner, ref, seen_at FROM deposits ORDER BY seen_at LIMIT ?",
      limit + 1,
    );
    const expired = oldest.slice(0, limit).filter(({ seen_at }) => seen_at <= cutoff);
    // A row that was seen again meanwhile stays.
    const sql = "DELETE FROM deposits WHERE owner = ? AND ref = ? AND seen_at <= ?";
    const statements = expired.map(({ owner, ref }) => ({
      sql,
      params: [owner, ref, cutoff],
      lock: ownerLock(owner),
      mayUseReserve: true,
    }));
    if (statements.length > 0) await this.#driver.batch(statements).catch(unavailable);
    return oldest[expired.length]?.seen_at;
  }
}
