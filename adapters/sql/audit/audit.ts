import type { LoggedEvent } from "../../../src/reporting/audit/event.ts";
import type { TrafficRow } from "../../../src/reporting/audit/store.ts";
import {
  type AuditStore,
  FIGURES,
  type Head,
  type Segment,
  type UsageRow,
  type WaitingRow,
} from "../../../src/reporting/audit/store.ts";
import { TRAFFIC_KEPT_MS } from "../../../src/reporting/audit/traffic.ts";
import { type Driver, type Query, queryOn, type Statement, unavailable, wins } from "../driver.ts";
import { insertionOfEvent } from "./rows.ts";

/** SQLite overwrites what it deletes, and that must fit in the reserve of a full disk. */
const MAX_PRUNED_EVENTS = 2000;

const HEAD = `last_seq AS "last", hash, ended_at AS "endedAt"`;
const SEGMENT = `SELECT first_seq AS "first", ${HEAD}, previous, checkpoint, body FROM audit_segments`;
/** An expired segment that is the chain's head stays without its events, so that the chain goes on from it. */
const IS_KEPT = "checkpoint <> ''";

const ADD_USAGE = `INSERT INTO usage_hours (hour, caller, agent, skill, roles, day, ${FIGURES.join(", ")})
  VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (hour, caller, agent, skill, roles)
  DO UPDATE SET ${FIGURES.map((figure) => `${figure} = usage_hours.${figure} + excluded.${figure}`).join(", ")}`;

const ADD_TRAFFIC = `INSERT INTO traffic_minutes (minute, band, calls, failures, ms) VALUES (?, ?, ?, ?, ?)
  ON CONFLICT (minute, band) DO UPDATE SET calls = traffic_minutes.calls + excluded.calls,
    failures = traffic_minutes.failures + excluded.failures, ms = traffic_minutes.ms + excluded.ms`;

export class SqlAudit implements AuditStore {
  readonly #driver: Driver;
  readonly #query: Query;

  constructor(driver: Driver) {
    this.#driver = driver;
    this.#query = queryOn(driver);
  }

  append(events: LoggedEvent[]): Promise<void> {
    return this.#driver.batch(events.map(insertionOfEvent)).catch(unavailable);
  }

  /** The head is read first. If another writer seals any of these rows, it then takes the segment that would be ours. */
  async waiting(limit: number): ReturnType<AuditStore["waiting"]> {
    const head = await this.head();
    return { head, rows: await this.#query("SELECT rowid AS id, body FROM audit_queue ORDER BY rowid LIMIT ?", limit) };
  }

  seal({ segment, rows, sums, traffic }: Parameters<AuditStore["seal"]>[0]): Promise<boolean> {
    const { first, last, endedAt, previous, hash, checkpoint, body } = segment;
    return wins(this.#driver, [
      {
        sql: `INSERT INTO audit_segments (first_seq, last_seq, ended_at, previous, hash, checkpoint, body)
          VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
        params: [first, last, endedAt, previous, hash, checkpoint, body],
        guard: true,
        lock: "audit",
      },
      ...deletionOf(rows),
      ...sums.map((sum) => ({
        sql: ADD_USAGE,
        params: [sum.hour, sum.caller, sum.agent, sum.skill, sum.roles, sum.day, ...FIGURES.map((name) => sum[name])],
      })),
      ...traffic.map((row) => ({ sql: ADD_TRAFFIC, params: [row.start, row.band, row.calls, row.failures, row.ms] })),
      { sql: "DELETE FROM traffic_minutes WHERE minute < ?", params: [endedAt - TRAFFIC_KEPT_MS] },
    ]);
  }

  async head(): Promise<Head | undefined> {
    return (await this.#query<Head>(`SELECT ${HEAD} FROM audit_segments ORDER BY first_seq DESC LIMIT 1`))[0];
  }

  async segmentAt(since: number): Promise<Segment | undefined> {
    const sql = `${SEGMENT} WHERE ended_at >= ? AND ${IS_KEPT} ORDER BY ended_at, first_seq LIMIT 1`;
    return (await this.#query<Segment>(sql, since))[0];
  }

  async segments(seq: number, limit: number): Promise<Segment[]> {
    const [start] = await this.#query<{ first_seq: number }>(
      `SELECT first_seq FROM audit_segments WHERE last_seq >= ? AND ${IS_KEPT}
        AND first_seq >= COALESCE((SELECT MAX(first_seq) FROM audit_segments WHERE first_seq <= ?), 0)
        ORDER BY first_seq LIMIT 1`,
      seq,
      seq,
    );
    if (!start) return [];
    const sql = `${SEGMENT} WHERE first_seq >= ? AND first_seq < ? AND ${IS_KEPT} ORDER BY first_seq`;
    return this.#query(sql, start.first_seq, Math.max(seq, start.first_seq) + limit);
  }

  async prune(cutoff: number): Promise<number | undefined> {
    const oldest = await this.#oldest();
    if (!oldest || oldest.ended_at > cutoff) return oldest?.ended_at;
    const expired = "first_seq < ? AND ended_at <= ?";
    const isHead = "first_seq = (SELECT MAX(first_seq) FROM audit_segments)";
    const terms = { params: [oldest.first_seq + MAX_PRUNED_EVENTS, cutoff], lock: "audit", mayUseReserve: true };
    await this.#driver
      .batch([
        { sql: `DELETE FROM audit_segments WHERE ${expired} AND NOT (${isHead})`, ...terms },
        { sql: `UPDATE audit_segments SET checkpoint = '', body = '[]' WHERE ${expired} AND ${isHead}`, ...terms },
      ])
      .catch(unavailable);
    return (await this.#oldest())?.ended_at;
  }

  async usage({ by, since, until }: Parameters<AuditStore["usage"]>[0]): Promise<UsageRow[]> {
    const columns = [...by, ...FIGURES.map((figure) => `SUM(${figure}) AS ${figure}`)].join(", ");
    const groups = by.length > 0 ? `GROUP BY ${by.join(", ")}` : "";
    const sql = `SELECT ${columns} FROM usage_hours WHERE hour >= ? AND hour < ? ${groups}`;
    // Without groups, no rows sum to one row of nulls.
    return (await this.#query<UsageRow>(sql, since, until)).filter(({ calls }) => calls !== null);
  }

  traffic({ since, step }: Parameters<AuditStore["traffic"]>[0]): Promise<TrafficRow[]> {
    const sql = `SELECT minute - minute % ? AS start, band, SUM(calls) AS calls, SUM(failures) AS failures, SUM(ms) AS ms
      FROM traffic_minutes WHERE minute >= ? GROUP BY 1, 2`;
    return this.#query(sql, step, since);
  }

  async #oldest(): Promise<{ first_seq: number; ended_at: number } | undefined> {
    const sql = `SELECT first_seq, ended_at FROM audit_segments WHERE ${IS_KEPT} ORDER BY first_seq LIMIT 1`;
    return (await this.#query<{ first_seq: number; ended_at: number }>(sql))[0];
  }
}

/**
 * Deletes these very rows. On PostgreSQL, a row between two of them may have been committed since they were read. The
 * guard fails if SQLite has numbered its rows anew, as it does in a rebuild.
 */
function deletionOf(rows: WaitingRow[]): Statement[] {
  const runs: [number, number][] = [];
  for (const { id } of rows) {
    const run = runs.at(-1);
    if (run?.[1] === id - 1) run[1] = id;
    else runs.push([id, id]);
  }
  const first = rows[0]?.id ?? 0;
  const sql = "DELETE FROM audit_queue WHERE rowid = ? AND NOT EXISTS (SELECT 1 FROM audit_queue WHERE rowid < ?)";
  return [
    { sql, params: [first, first], guard: true, moves: true },
    ...runs.map((params) => ({ sql: "DELETE FROM audit_queue WHERE rowid BETWEEN ? AND ?", params, moves: true })),
  ];
}
