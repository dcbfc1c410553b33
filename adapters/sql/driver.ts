import { hasCode, messageOf, WaybillError } from "../../protocol/errors.ts";
import type { TaskCluster } from "../../src/tasks/cluster/shared-tasks.ts";
import type { StoreHealth, TaskLease } from "../../src/tasks/store.ts";
import type { TaskRecord } from "../../src/tasks/task.ts";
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
  /** Names a counter, if the statement only adds its last parameter to it. Such statements can be merged. */
  addsTo?: string;
  /** Its batch takes on new work, and so is the first to be refused as the disk fills. */
  admits?: boolean;
  /** Its batch makes room, or the gateway can't serve without it. So a full disk lends it the reserve. */
  mayUseReserve?: boolean;
  /** The rows that it deletes live on in another table, so their traces need no erasing. */
  moves?: boolean;
  /** Its caller can go on without it. At damage it fails with `STORE_DAMAGED`, where another has the store rebuilt. */
  isSkippable?: boolean;
  /** The id of the one task, context or message whose rows it needs. Nothing is merged for it unless that one is staged. */
  about?: string;
  /** The snapshot that it stages. The driver checks the lease, as a guard would. */
  stages?: Staged;
}

export interface Staged extends Pick<TaskRecord, "id" | "owner" | "contextId" | "messageId"> {
  lease: TaskLease | undefined;
}

/** All that a database must offer for the one store to run on it. */
export interface Driver {
  /** Hints reach every process that has this database open. */
  readonly hints: Hints;
  /** Only on a database that several nodes may serve from. */
  readonly cluster?: TaskCluster;
  /** Whether snapshots should be staged for now. A driver that ever says so merges them as statements need. */
  readonly isStaging?: boolean;
  query<Row>(statement: Statement): Promise<Row[]>;
  /** Runs all of the statements or none, and resolves once they are durable. */
  batch(statements: Statement[]): Promise<void>;
  /** About how many bytes the rows and their indexes take, without the space that deleted ones have left. */
  size(): Promise<number>;
  /** An expression for the bytes of a `body`, where that is not its `octet_length`. */
  lengthOf?(body: string): string;
  health?(): StoreHealth;
  close(): Promise<void>;
}

/** Joins batches that share a commit, and merges the statements that add to the same counter. */
export function together(batches: Statement[][]): Statement[] {
  const all: Statement[] = [];
  const sums = new Map<string, SqlValue[]>();
  for (const statement of batches.flat()) {
    const { sql, params = [], addsTo } = statement;
    const sum = addsTo === undefined ? undefined : sums.get(addsTo);
    if (addsTo === undefined) all.push(statement);
    else if (sum) sum.push(Number(sum.pop()) + Number(params.at(-1)));
    else {
      // A copy, since the batch may have to run again by itself.
      const first = [...params];
      sums.set(addsTo, first);
      all.push({ sql, params: first });
    }
  }
  return all;
}

export function insertionInto(table: string, columns: string[]): string {
  return `INSERT INTO ${table} (${columns.join(", ")}) VALUES (${columns.map(() => "?").join(", ")})`;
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

/** Runs a batch that another writer may get to first. Returns false if one of its guards failed. */
export function wins(driver: Driver, statements: Statement[]): Promise<boolean> {
  return driver.batch(statements).then(
    () => true,
    (error: unknown) => (hasCode(error, "CONFLICT") ? false : unavailable(error)),
  );
}
