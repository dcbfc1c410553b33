import type { TaskState } from "../../protocol/a2a/model.ts";
import { attempt } from "../../protocol/errors.ts";
import { fromJson } from "../../protocol/json-text/number.ts";
import { stringifyInTurns } from "../../protocol/json-text/write.ts";
import { inTurns } from "../../protocol/slices.ts";
import { yieldTurn } from "../../protocol/timers.ts";
import type { BoardStore } from "../../src/board/store.ts";
import type { DocumentStore } from "../../src/io/document-store.ts";
import type { InboxStore } from "../../src/kinds/inbox/store.ts";
import type { Store } from "../../src/platform.ts";
import type { AuditStore } from "../../src/reporting/audit/store.ts";
import type { TaskCluster } from "../../src/tasks/cluster/shared-tasks.ts";
import type {
  HandoffRecord,
  Payload,
  Pin,
  StoredTask,
  StoreHealth,
  TaskFilter,
  TaskLease,
  TaskQuery,
  TaskSearch,
  TaskSize,
  Write,
} from "../../src/tasks/store.ts";
import { PAYLOADS } from "../../src/tasks/store.ts";
import type { Phase } from "../../src/tasks/task.ts";
import type { TrailRow } from "../../src/tasks/trail.ts";
import { SqlAudit } from "./audit/audit.ts";
import { SqlSpending } from "./audit/spending.ts";
import { SqlBoard } from "./board/board.ts";
import { SqlDeposits } from "./deposits.ts";
import { SqlDocuments } from "./documents.ts";
import { type Driver, type Query, queryOn, type SqlValue, type Statement, unavailable } from "./driver.ts";
import { SqlInbox } from "./inbox/inbox.ts";
import { SqlJobs } from "./jobs.ts";
import { migrate } from "./migrations.ts";
import { blobFrom, unfoldHandle } from "./tasks/copies.ts";
import { countOf, pageOf, searchOf } from "./tasks/lists.ts";
import type { HeadRow } from "./tasks/packing.ts";
import { unpackHead } from "./tasks/packing.ts";
import type { Head } from "./tasks/payloads.ts";
import { damaged, join } from "./tasks/payloads.ts";
import { prune } from "./tasks/prune.ts";
import { insertionOfRow, readRow, readTree, WITH_TREE } from "./tasks/trail.ts";
import { statementsOf } from "./tasks/writes.ts";

interface LeaseRow extends TaskLease {
  holder: string | null;
}

interface SizeRow extends LeaseRow, Record<"crashes" | "request_bytes" | "artifact_bytes" | "record" | "tail", number> {
  owner: string;
  parent: string | null;
}

/** A task's own row, whose `name` is its owner and whose `number` is its version, or an event, or a payload. */
interface LoadedRow extends Omit<LeaseRow, "version">, Omit<HeadRow, "owner">, Record<"kind" | "name", string> {
  number: number;
}

/** How many tasks a search reads before other work gets its turn. */
const SEARCH_SLICE = 500;

interface ListedRow {
  id: string;
  updated_at: number;
}

interface HandoffRow {
  task: string;
  number: number;
  owner: string;
  agent: string;
  outcome: TaskState;
  started_at: number;
  ended_at: number | null;
  stripped_out: string;
  stripped_back: string | null;
  tickets: string;
  source: string | null;
  handle: string;
}

/** The one store, over any SQL driver. */
export class SqlStore implements Store {
  readonly audit: AuditStore;
  readonly spending: SqlSpending;
  readonly board: BoardStore;
  readonly deposits: SqlDeposits;
  readonly documents: DocumentStore;
  readonly jobs: SqlJobs;
  readonly cluster: TaskCluster | undefined;
  readonly #driver: Driver;
  readonly #query: Query;

  static async open(driver: Driver): Promise<SqlStore> {
    await migrate(driver);
    return new SqlStore(driver);
  }

  protected constructor(driver: Driver) {
    this.#driver = driver;
    this.#query = queryOn(driver);
    this.cluster = driver.cluster;
    this.documents = new SqlDocuments(driver);
    this.audit = new SqlAudit(driver);
    this.spending = new SqlSpending(driver);
    this.jobs = new SqlJobs(driver);
    this.board = new SqlBoard(driver);
    this.deposits = new SqlDeposits(driver);
  }

  write(write: Write): Promise<void> {
    const statements = statementsOf(write, this.#driver);
    return Array.isArray(statements) ? this.#batch(statements) : statements.then((ready) => this.#batch(ready));
  }

  async measure(id: string): Promise<TaskSize | undefined> {
    const [row] = await this.#queryTask<SizeRow>(
      `SELECT owner, parent, version, epoch, holder, crashes, request_bytes, artifact_bytes, octet_length(body) AS record,
        (SELECT COALESCE(SUM(octet_length(body)), 0) FROM events WHERE task = tasks.id) AS tail FROM tasks WHERE id = ?`,
      id,
    );
    if (!row) return undefined;
    const { owner, crashes, record, tail, request_bytes: request, artifact_bytes: artifacts } = row;
    return {
      owner,
      parent: row.parent ?? undefined,
      crashes,
      bytes: { record, tail, request, artifacts },
      ...leaseOf(row),
    };
  }

  async load(id: string, omit: readonly Payload[] = []): Promise<StoredTask | undefined> {
    // One statement, so that the snapshot, its payloads and its tail are of the same moment.
    const rows = await this.#queryTask<LoadedRow>(
      `SELECT 'task' AS kind, owner AS name, version AS number, epoch, holder, context_id, message_id, root, phase, state,
          updated_at, body FROM tasks WHERE id = ?
        UNION ALL SELECT 'event', '', number, 0, NULL, '', NULL, '', '', '', 0, body FROM events WHERE task = ?
        UNION ALL SELECT kind, name, 0, 0, NULL, '', NULL, '', '', '', 0, payloads.body FROM tasks JOIN payloads ON task = id
          WHERE id = ? AND (kind IN ('short', 'turn') OR (kind = ? AND request_bytes > 0) OR (kind = ? AND artifact_bytes > 0))`,
      id,
      id,
      id,
      ...PAYLOADS.map((kind) => (omit.includes(kind) ? "" : kind)),
    );
    const task = rows.find(({ kind }) => kind === "task");
    if (!task) return undefined;
    const tail = rows.filter(({ kind }) => kind === "event").sort((a, b) => a.number - b.number);
    const { name: owner, number: version } = task;
    try {
      const snapshot = await inTurns(join(unpackHead(id, { ...task, owner }), rows, omit));
      return { snapshot, tail: tail.map(({ body }) => fromJson(body)), ...leaseOf({ ...task, version }) };
    } catch {
      throw damaged(id);
    }
  }

  setCrashes(id: string, count: number): Promise<void> {
    return this.#batch([{ sql: "UPDATE tasks SET crashes = ? WHERE id = ?", params: [count, id] }]);
  }

  postpone(id: string, until: number): Promise<void> {
    const sql = "UPDATE tasks SET wake_at = ? WHERE id = ? AND wake_at <= ?";
    return this.#batch([{ sql, params: [until, id, Date.now()] }]);
  }

  claim(id: string, holder: string): Promise<void> {
    const sql = "UPDATE tasks SET holder = ?, epoch = epoch + 1 WHERE id = ? AND holder IS NOT NULL";
    return this.#batch([{ sql, params: [holder, id] }]);
  }

  orphans(holder: string): Promise<{ id: string; phase: Phase }[]> {
    return this.#query("SELECT id, phase FROM tasks WHERE wake_at IS NOT NULL AND holder <> ?", holder);
  }

  async taskForMessage(owner: string, messageId: string): Promise<string | undefined> {
    const sql = "SELECT id FROM tasks WHERE owner = ? AND message_id = ?";
    return (await this.#rows<{ id: string }>({ sql, params: [owner, messageId], about: messageId }))[0]?.id;
  }

  async list(query: TaskQuery): ReturnType<Store["list"]> {
    const rows = query.search ? await this.#search(query, query.search) : await this.#rows<ListedRow>(pageOf(query));
    return { tasks: rows.map(({ id, updated_at }) => ({ id, position: { id, updatedAt: updated_at } })) };
  }

  async count(filter: TaskFilter): Promise<number> {
    return (await this.#rows<{ total: number }>(countOf(filter)))[0]?.total ?? 0;
  }

  countByPhase(): ReturnType<Store["countByPhase"]> {
    // Every task that has not ended has a wake time, and only those are in its index.
    return this.#query("SELECT phase, COUNT(*) AS total FROM tasks WHERE wake_at > 0 GROUP BY phase");
  }

  async pin(owner: string, contextId: string, agent: string): Promise<Pin | undefined> {
    // A task that is still under way may not know the agent's id for the context yet, where an earlier one does.
    const rows = await this.#rows<{ pin: string }>({
      sql: `SELECT pin FROM tasks WHERE owner = ? AND context_id = ? AND agent = ? AND pin IS NOT NULL
        ORDER BY updated_at DESC, id DESC LIMIT 16`,
      params: [owner, contextId, agent],
      about: contextId,
    });
    const pins = rows.map((row): Pin => JSON.parse(row.pin));
    return pins.find((pin) => pin.contextId !== undefined && pin.agent === pins[0]?.agent) ?? pins[0];
  }

  async handoff(task: string, number: number): Promise<HandoffRecord | undefined> {
    const sql = "SELECT * FROM handoffs WHERE task = ? AND number = ?";
    const [row] = await this.#rows<HandoffRow>({ sql, params: [task, number], about: task });
    return row && this.#handoffOf(row);
  }

  async trail(task: string): Promise<HandoffRecord[]> {
    const rows = await this.#query<HandoffRow>(
      `${WITH_TREE} SELECT * FROM handoffs WHERE task IN (SELECT id FROM tree) ORDER BY started_at, task, number`,
      task,
    );
    return Promise.all(rows.map((row) => this.#handoffOf(row)));
  }

  trailRows(task: string): ReturnType<Store["trailRows"]> {
    return readTree(this.#query, task);
  }

  trailRow(task: string, name: string): Promise<TrailRow | undefined> {
    return readRow(this.#query, task, name);
  }

  async addTrailRow(row: TrailRow): Promise<TrailRow | undefined> {
    await this.#batch([insertionOfRow(row.task, row.name, await stringifyInTurns(row))]);
    return readRow(this.#query, row.task, row.name);
  }

  async blob(sha256: string, owner: string | undefined): Promise<string | undefined> {
    const find = <Row>(sql: string) =>
      this.#query<Row>(`${sql} sha256 = ? AND owner = COALESCE(?, owner) LIMIT 1`, sha256, owner ?? null);
    const [use] = await find<{ task: string; source: string }>(
      "SELECT task, source FROM blob_uses WHERE source <> '' AND",
    );
    if (use) return blobFrom(use.source, (name) => this.#payload(use.task, name));
    return (await find<{ body: string }>("SELECT body FROM blobs WHERE"))[0]?.body;
  }

  dueTasks(now: number, limit: number): Promise<string[]> {
    return this.#ids("SELECT id FROM tasks WHERE wake_at <= ? ORDER BY wake_at LIMIT ?", now, limit);
  }

  async nextWake(): Promise<number | undefined> {
    const sql = "SELECT MIN(wake_at) AS next FROM tasks WHERE wake_at IS NOT NULL";
    return (await this.#query<{ next: number | null }>(sql))[0]?.next ?? undefined;
  }

  prune(cutoff: number, limit: number, bytes?: number): Promise<number | undefined> {
    return prune(this.#driver, { cutoff, limit, bytes });
  }

  size(): Promise<number> {
    return this.#driver.size().catch(unavailable);
  }

  wholeSize(): Promise<number> {
    return this.size();
  }

  health(): StoreHealth | undefined {
    return this.#driver.health?.();
  }

  auditChains(): AuditStore[] {
    return [this.audit];
  }

  inbox(agent: string): InboxStore {
    return new SqlInbox(this.#driver, agent);
  }

  close(): Promise<void> {
    return this.#driver.close();
  }

  async #search(query: TaskQuery, search: TaskSearch): Promise<ListedRow[]> {
    const found: ListedRow[] = [];
    for (let { after } = query; ; await yieldTurn()) {
      const slice = searchOf({ ...query, after, limit: SEARCH_SLICE }, search);
      const rows = await this.#rows<ListedRow & { fits: number }>(slice);
      found.push(...rows.filter(({ fits }) => fits));
      const last = rows[SEARCH_SLICE - 1];
      if (!last || found.length >= query.limit) return found.slice(0, query.limit);
      after = { id: last.id, updatedAt: last.updated_at };
    }
  }

  async #handoffOf({ started_at, ended_at, stripped_out, stripped_back, ...row }: HandoffRow): Promise<HandoffRecord> {
    return {
      ...row,
      ...(await unfoldHandle(
        row.handle,
        () => this.#head(row.task),
        (name) => this.#payload(row.task, name),
      )),
      stripped: [...JSON.parse(stripped_out), ...JSON.parse(stripped_back ?? "[]")],
      tickets: JSON.parse(row.tickets),
      source: row.source === null ? undefined : JSON.parse(row.source),
      startedAt: started_at,
      endedAt: ended_at ?? undefined,
    };
  }

  async #head(id: string): Promise<Head> {
    const sql = "SELECT owner, context_id, message_id, root, phase, state, updated_at, body FROM tasks WHERE id = ?";
    const [row] = await this.#queryTask<HeadRow>(sql, id);
    const head = row && attempt(() => unpackHead(id, row));
    if (!head) throw damaged(id);
    return head;
  }

  async #payload(task: string, name: string): Promise<string> {
    const sql = "SELECT body FROM payloads WHERE task = ? AND name = ?";
    const [row] = await this.#queryTask<{ body: string }>(sql, task, name);
    if (!row) throw damaged(task);
    return row.body;
  }

  async #ids(sql: string, ...params: SqlValue[]): Promise<string[]> {
    return (await this.#query<{ id: string }>(sql, ...params)).map(({ id }) => id);
  }

  /** Reads rows of one task. Damage there spoils that task alone. */
  #queryTask<Row>(sql: string, id: string, ...more: SqlValue[]): Promise<Row[]> {
    return this.#rows({ sql, params: [id, ...more], about: id, isSkippable: true });
  }

  #rows<Row>(statement: Statement): Promise<Row[]> {
    return this.#driver.query<Row>(statement).catch(unavailable);
  }

  #batch(statements: Statement[]): Promise<void> {
    return this.#driver.batch(statements).catch(unavailable);
  }
}

function leaseOf({ version, epoch, holder }: LeaseRow): Pick<StoredTask, "lease" | "holder"> {
  return { lease: { version, epoch }, holder: holder ?? undefined };
}
