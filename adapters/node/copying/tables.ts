/** Moves the rows of a store between databases, whatever its tables are, a bounded page at a time. */
import { createHash } from "node:crypto";
import { WaybillError } from "../../../protocol/errors.ts";
import type { Driver, SqlValue } from "../../sql/driver.ts";

export const PAGE_ROWS = 500;
const PAGE_BYTES = 4 * 2 ** 20;

export type TableRow = SqlValue[];

export interface Table {
  name: string;
  columns: { name: string; isText: boolean }[];
}

/** Where a row lies, and how large it is. */
export interface TableExtent {
  address: SqlValue;
  bytes: number;
}

/** A database that nothing else changes meanwhile, or a snapshot of one. */
export interface Rows {
  readonly database: Pick<Driver, "query" | "batch">;
  /** Yields the extents of all rows, up to `PAGE_ROWS` at a time. */
  extents(table: Table): AsyncIterable<TableExtent[]>;
  read(table: Table, addresses: SqlValue[]): Promise<TableRow[]>;
  write(table: Table, rows: TableRow[]): Promise<void>;
}

export interface CopyProgress {
  table: string;
  step: "copying" | "checking" | "done";
  rows: number;
  total: number;
}

export async function countRows({ database }: Pick<Rows, "database">, { name }: Table): Promise<number> {
  return (await database.query<{ total: number }>({ sql: `SELECT COUNT(*) AS total FROM "${name}"` }))[0]?.total ?? 0;
}

/** Fills an empty table, then reads it back and compares. Returns the number of rows. */
export async function copyTable(
  table: Table,
  { from, to, report }: { from: Rows; to: Rows; report(progress: CopyProgress): void },
): Promise<number> {
  const total = await countRows(from, table);
  const [sent, found] = [new Digest(), new Digest()];
  for await (const rows of pagesOf(from, table)) {
    await to.write(table, rows);
    report({ table: table.name, step: "copying", rows: sent.add(rows), total });
  }
  for await (const rows of pagesOf(to, table)) {
    report({ table: table.name, step: "checking", rows: found.add(rows), total });
  }
  if (found.rows !== total || found.sum !== sent.sum) {
    const how = found.rows === total ? "their contents differ" : `${found.rows} arrived`;
    throw new WaybillError(
      "CONTENT_ALTERED",
      `The table ${table.name} has ${total} rows, but ${how}. Nothing is kept.`,
    );
  }
  report({ table: table.name, step: "done", rows: total, total });
  return total;
}

async function* pagesOf(rows: Rows, table: Table): AsyncIterable<TableRow[]> {
  for await (const extents of rows.extents(table)) {
    let addresses: SqlValue[] = [];
    let bytes = 0;
    for (const extent of extents) {
      addresses.push(extent.address);
      bytes += extent.bytes;
      if (bytes < PAGE_BYTES && extent !== extents.at(-1)) continue;
      yield await rows.read(table, addresses);
      [addresses, bytes] = [[], 0];
    }
  }
}

/** The sum of the rows' hashes, which is the same in any order. */
class Digest {
  rows = 0;
  sum = 0n;

  /** Returns the number of rows so far. */
  add(rows: TableRow[]): number {
    for (const row of rows) {
      const hash = createHash("sha256");
      // SQLite keeps half of a surrogate pair as U+FFFD, and so does this encoding.
      for (const value of row) hash.update(`${typeof value} ${String(value).length} `).update(String(value));
      this.sum += BigInt(`0x${hash.digest("hex")}`);
    }
    this.rows += rows.length;
    return this.rows;
  }
}
