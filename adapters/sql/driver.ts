import { messageOf, WaybillError } from "../../protocol/errors.ts";
import type { Cluster } from "../../src/cluster/cluster.ts";
import type { Hints } from "./hints.ts";

export type SqlValue = string | number | null;

/**
 * SQL that SQLite and PostgreSQL both take, with `?` for each parameter. What is for PostgreSQL alone stands in a block
 * comment that begins with `pg`.
 */
export interface Statement {
  sql: string;
  params?: SqlValue[];
  /** Unless it changes a row, its whole batch fails with `CONFLICT`. */
  guard?: boolean;
  /** Names rows that many writers change. Batches that name the same take turns, and so can't deadlock over them. */
  lock?: string;
}

/** All that a database must offer for the one store to run on it. */
export interface Driver {
  /** They reach every process that has this database open. */
  readonly hints: Hints;
  /** Only on a database that several nodes may serve from. */
  readonly cluster?: Cluster;
  query<Row>(statement: Statement): Promise<Row[]>;
  /** Runs all of the statements or none, and resolves once they are durable. */
  batch(statements: Statement[]): Promise<void>;
  close(): Promise<void>;
}

export function conflict(): WaybillError {
  return new WaybillError("CONFLICT", "Another writer changed the task first. Try again.");
}

export function unavailable(error: unknown): never {
  if (error instanceof WaybillError) throw error;
  throw new WaybillError("STORE_UNAVAILABLE", `The store failed: ${messageOf(error)}.`, {
    cause: error,
    retryAfter: 1,
  });
}

export type Query = <Row>(sql: string, ...params: SqlValue[]) => Promise<Row[]>;

/** Reads through a driver, whose failures become `STORE_UNAVAILABLE`. */
export function queryOn(driver: Driver): Query {
  return <Row>(sql: string, ...params: SqlValue[]) => driver.query<Row>({ sql, params }).catch(unavailable);
}
