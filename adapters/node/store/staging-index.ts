import type { TaskLease } from "../../../src/tasks/store.ts";
import { conflict, type Staged, type Statement } from "../../sql/driver.ts";
import { MERGE } from "../../sql/tasks/staging.ts";

/** Merging this much holds up calls for a few milliseconds, and fits in the reserve of a full disk. */
const MAX_BYTES = 256 * 1024;
const MERGED_TABLES = /\b(tasks|handoffs|tallies)\b/;

/** It does nothing but name a table, and so has the staged rows merged. */
export const MERGE_NOW: Statement = { sql: "SELECT 1 FROM tasks WHERE FALSE", moves: true, mayUseReserve: true };

const CONTENTS = `SELECT id, context_id AS contextId, message_id AS messageId, version, epoch FROM staging ORDER BY rowid`;

/**
 * Knows which tasks are staged, and has them merged before any statement that would miss them. So no reader or writer
 * can tell a staged task from any other.
 */
export class StagingIndex {
  readonly #read: <Row>(statement: Statement) => Row[];
  readonly #leases = new Map<string, TaskLease>();
  /** The ids of the staged tasks, of their contexts and of their messages. */
  readonly #ids = new Set<string>();
  #bytes = 0;

  constructor(read: <Row>(statement: Statement) => Row[]) {
    this.#read = read;
    // A store from an earlier release has no such table until it is migrated.
    if (read({ sql: "SELECT 1 FROM sqlite_master WHERE name = 'staging'" }).length === 0) return;
    for (const row of read<Omit<Staged, "owner"> & TaskLease>({ sql: CONTENTS })) this.#note(row, row);
  }

  get isEmpty(): boolean {
    return this.#leases.size === 0;
  }

  /** Whether a statement may need rows that are still staged. */
  hides({ sql, about }: Statement): boolean {
    return about === undefined ? !this.isEmpty && MERGED_TABLES.test(sql) : this.#has(about);
  }

  /** Yields a transaction's statements with the merges that they need. Each must have run before the next is taken. */
  *withMerges(statements: Statement[]): Generator<Statement> {
    for (const statement of statements) {
      if (statement.stages) yield* this.#append(statement, statement.stages);
      else {
        if (this.hides(statement)) yield* this.#merge();
        yield statement;
      }
    }
    if (this.#bytes > MAX_BYTES) yield* this.#merge();
  }

  /** It refuses what the table's own indexes and a guard would: a stale lease, and a second task for one message. */
  *#append(statement: Statement, staged: Staged): Generator<Statement> {
    const { id, owner, messageId, lease } = staged;
    const [stored] = this.#leases.has(id)
      ? [this.#leases.get(id)]
      : this.#read<TaskLease>({ sql: "SELECT version, epoch FROM tasks WHERE id = ?", params: [id] });
    if (stored?.version !== lease?.version || stored?.epoch !== lease?.epoch) throw conflict();
    if (!lease && messageId !== undefined) {
      if (this.#has(messageId)) yield* this.#merge();
      const sql = "SELECT 1 FROM tasks WHERE owner = ? AND message_id = ?";
      if (this.#read({ sql, params: [owner, messageId] }).length > 0) throw conflict();
    }
    yield statement;
    this.#note(staged, { version: (lease?.version ?? 0) + 1, epoch: lease?.epoch ?? 1 });
    for (const value of statement.params ?? []) this.#bytes += typeof value === "string" ? value.length : 0;
  }

  *#merge(): Generator<Statement> {
    yield* MERGE;
    this.#leases.clear();
    this.#ids.clear();
    this.#bytes = 0;
  }

  #note({ id, contextId, messageId }: Omit<Staged, "owner">, lease: TaskLease): void {
    this.#leases.set(id, lease);
    for (const one of [id, contextId, messageId]) if (typeof one === "string") this.#ids.add(keyOf(one));
  }

  #has(id: string): boolean {
    return this.#ids.has(keyOf(id));
  }
}

/** SQLite takes any half of a surrogate pair for U+FFFD, and its binding reads a text only up to a NUL. */
function keyOf(id: string): string {
  return id.replace(/\0.*|[\ud800-\udfff\ufffd]/gs, "");
}
