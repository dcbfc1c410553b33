/** Deletes the oldest ended tasks, a bounded batch at a time. */
import { hasCode } from "../../../protocol/errors.ts";
import { type Driver, unavailable, wins } from "../driver.ts";
import { type EndedRow, untally } from "./tallies.ts";
import { deletionOf } from "./writes.ts";

/** SQLite overwrites what it deletes, so a batch writes as much as it frees. That must fit in the reserve of a disk. */
const MAX_BATCH_BYTES = 2 ** 20;
/** About what a task's short columns, its index entries and its handoff take. */
const TASK_BYTES = 2000;
/** More tasks in a row than share a damaged page and its neighbors. The damage is then in a page that all need. */
const MAX_SKIPPED = 16;
/** The offset makes PostgreSQL look up each root, rather than join the whole table. */
const DELETABLE = `phase = 'ended'
  AND NOT EXISTS (SELECT 1 FROM tasks AS top WHERE top.id = tasks.root AND top.phase <> 'ended' /*pg OFFSET 0 */)`;

interface Batch {
  cutoff: number;
  limit: number;
  bytes?: number;
}

type WeighedRow = EndedRow & { bytes: number };

/** Implements `TaskStore.prune`. */
export function prune(driver: Driver, batch: Batch): Promise<number | undefined> {
  return pruneOldest(driver, batch)
    .catch((error: unknown) =>
      hasCode(error, "STORE_DAMAGED") ? pruneAroundDamage(driver, batch) : unavailable(error),
    )
    .catch(unavailable);
}

async function pruneOldest(driver: Driver, { cutoff, limit, bytes = Infinity }: Batch): Promise<number | undefined> {
  const sql = `${selection(driver)} ORDER BY updated_at LIMIT ?`;
  const ended = await driver.query<WeighedRow>({ sql, params: [limit + 1], isSkippable: true });
  let left = Math.min(bytes, MAX_BATCH_BYTES);
  const expired: EndedRow[] = [];
  for (const row of ended.slice(0, limit)) {
    if (row.updated_at > cutoff || left <= 0) break;
    expired.push(row);
    left -= row.bytes;
  }
  const isPruned = expired.length === 0 || (await remove(driver, expired));
  return ended[isPruned ? expired.length : 0]?.updated_at;
}

/** Takes one task at a time, and passes over those that can't be read or deleted. Only SQLite reports damage. */
async function pruneAroundDamage(driver: Driver, batch: Batch): Promise<number | undefined> {
  const { cutoff, limit, bytes = Infinity } = batch;
  const sql = `${selection(driver)} AND rowid = ?`;
  let [deleted, freed, skipped] = [0, 0, 0];
  for await (const { address, updated_at } of readableEnds(driver)) {
    if (updated_at > cutoff || deleted === limit || freed >= bytes) return updated_at;
    const isSkippable = skipped < MAX_SKIPPED;
    try {
      const [row] = await driver.query<WeighedRow>({ sql, params: [address], isSkippable });
      // After a rebuild, the address may be another task's.
      if (row && row.updated_at <= cutoff && (await remove(driver, [row], { isSkippable }))) {
        deleted++;
        freed += row.bytes;
      }
      if (!isSkippable) return updated_at;
      skipped = 0;
    } catch (error) {
      if (!hasCode(error, "STORE_DAMAGED")) throw error;
      skipped = isSkippable ? skipped + 1 : 0;
    }
  }
  return undefined;
}

/** Walks the index of ends alone. Where that is damaged and can't be rebuilt, it tries again ever further on. */
async function* readableEnds(driver: Driver): AsyncIterable<{ address: number; updated_at: number }> {
  const sql = `SELECT rowid AS address, updated_at FROM tasks
    WHERE phase = 'ended' AND updated_at >= ? AND (updated_at > ? OR rowid > ?) ORDER BY updated_at, rowid LIMIT 1`;
  let last = { address: 0, updated_at: 0 };
  for (let leap = 0; last.updated_at + leap <= Date.now(); ) {
    const from = last.updated_at + leap;
    try {
      const [next] = await driver.query<typeof last>({ sql, params: [from, from, last.address] });
      if (!next) return;
      [last, leap] = [next, 0];
      yield next;
    } catch (error) {
      if (!hasCode(error, "STORE_DAMAGED")) throw error;
      leap = Math.ceil(leap * 1.25) + 1;
    }
  }
}

/** Selects the tasks that may be deleted, each with about the bytes that it takes. */
function selection(driver: Driver): string {
  const lengthOf = (body: string) => driver.lengthOf?.(body) ?? `octet_length(${body})`;
  const sum = (rows: string) => `COALESCE((SELECT SUM(${lengthOf("part.body")}) FROM ${rows}), 0)`;
  const parts = [
    "events AS part WHERE part.task = tasks.id",
    "payloads AS part WHERE part.task = tasks.id",
    "trail_rows AS part WHERE part.task = tasks.id",
    "job_bodies AS part WHERE part.task = tasks.id",
    "blob_uses AS uses JOIN blobs AS part USING (sha256, owner) WHERE uses.task = tasks.id",
  ];
  const bytes = [TASK_BYTES, lengthOf("tasks.body"), ...parts.map(sum)].join(" + ");
  return `SELECT id, owner, agent, state, parent, updated_at, ${bytes} AS bytes FROM tasks WHERE ${DELETABLE}`;
}

function remove(driver: Driver, rows: EndedRow[], { isSkippable = true } = {}): Promise<boolean> {
  const statements = [...rows.flatMap(deletionOf), ...untally(rows)];
  return wins(
    driver,
    statements.map((statement) => ({ ...statement, mayUseReserve: true, isSkippable })),
  );
}
