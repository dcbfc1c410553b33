import { fromJson, toJson } from "../../../protocol/json-text/number.ts";
import { FEED_MS, type FeedEntry, type LeasedTask, type SharedTasks } from "../../../src/tasks/cluster/shared-tasks.ts";
import type { TaskLease, Write } from "../../../src/tasks/store.ts";
import type { Phase } from "../../../src/tasks/task.ts";
import { type Driver, type Query, queryOn, type SqlValue, type Statement, unavailable } from "../driver.ts";
import { statementsOf } from "../tasks/writes.ts";
import { NOW } from "./rows.ts";

const RUNNING = "phase IN ('queued', 'sent', 'polling')";
const ORPHANED = "holder IS NOT NULL AND holder NOT IN (SELECT id FROM nodes)";
const NOT_ANOTHERS = "(holder IS NULL OR holder NOT IN (SELECT id FROM nodes WHERE id <> ?))";

/** Leases and the feed, on PostgreSQL. */
export class SqlSharedTasks implements SharedTasks {
  readonly #driver: Driver;
  readonly #query: Query;
  readonly #node: string;

  constructor(driver: Driver, node: string) {
    this.#driver = driver;
    this.#query = queryOn(driver);
    this.#node = node;
  }

  async write(write: Write, { entries, isKept }: { entries: FeedEntry[]; isKept: boolean }): Promise<void> {
    const { id } = write.task;
    const statements: Statement[] = [
      ...(await statementsOf(write, this.#driver)),
      ...entries.map((entry) => ({
        sql: `INSERT INTO feed (task, number, writer, written_at, body) VALUES (?, ?, ?, ${NOW}, ?) ON CONFLICT DO NOTHING`,
        params: [id, entry.sequence, this.#node, toJson(entry)],
        guard: true,
      })),
      ...(isKept && !write.append
        ? [{ sql: "UPDATE tasks SET holder = ? WHERE id = ?", params: [this.#node, id] }]
        : []),
    ];
    return this.#driver.batch(statements).catch(unavailable);
  }

  async phases(tasks: string[]): Promise<Map<string, Phase>> {
    if (tasks.length === 0) return new Map();
    const sql = "SELECT id, phase FROM tasks WHERE id = ANY (ARRAY (SELECT json_array_elements_text(CAST(? AS json))))";
    const rows = await this.#query<{ id: string; phase: Phase }>(sql, JSON.stringify(tasks));
    return new Map(rows.map(({ id, phase }) => [id, phase]));
  }

  atWork(): ReturnType<SharedTasks["atWork"]> {
    // PostgreSQL's JSON refuses some texts that an agent may put into a pin, so a pattern reads it.
    return this.#query(`SELECT agent AS target, substring(pin FROM '"agent":"([^"]*)"') AS agent, COUNT(*) AS count
      FROM tasks WHERE phase IN ('sent', 'polling') GROUP BY 1, 2`);
  }

  async wrote(id: string, sequence: number): Promise<boolean> {
    const sql = "SELECT 1 FROM feed WHERE task = ? AND number = ? AND writer = ?";
    return (await this.#query(sql, id, sequence, this.#node)).length > 0;
  }

  async feed(after: Map<string, number>, limit: number): Promise<{ id: string; entry: FeedEntry }[]> {
    const rows = await this.#query<{ task: string; body: string }>(
      `SELECT task, body FROM json_each_text(CAST(? AS JSON)) AS seen, LATERAL (
          SELECT * FROM feed WHERE task = seen.key AND number > CAST(seen.value AS INTEGER) ORDER BY number LIMIT ?) AS news
        ORDER BY number LIMIT ?`,
      JSON.stringify(Object.fromEntries(after)),
      limit,
      limit,
    );
    return rows.map(({ task, body }) => ({ id: task, entry: fromJson(body) }));
  }

  async trimFeed(): Promise<void> {
    await this.#query(
      `DELETE FROM feed WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM feed WHERE written_at < ${NOW} - ${FEED_MS} FOR UPDATE SKIP LOCKED))`,
    );
  }

  async claim(id: string): Promise<boolean> {
    return (await this.#claim("id = ?", id, 1)).length > 0;
  }

  claimOrphans(limit: number): Promise<LeasedTask[]> {
    return this.#claim(RUNNING, limit);
  }

  async release(id: string, { version, epoch }: TaskLease): Promise<void> {
    const sql = "UPDATE tasks SET holder = 'nobody', epoch = epoch + 1 WHERE id = ? AND version = ? AND epoch = ?";
    await this.#driver.batch([{ sql, params: [id, version, epoch] }]).catch(unavailable);
    this.#driver.hints.send("nodes");
  }

  held(): Promise<LeasedTask[]> {
    return this.#query(`SELECT id, phase FROM tasks WHERE ${RUNNING} AND holder = ?`, this.#node);
  }

  async epochs(ids: string[]): Promise<Map<string, number>> {
    const sql = "SELECT id, epoch FROM tasks WHERE id IN (SELECT json_array_elements_text(CAST(? AS JSON)))";
    const rows = await this.#query<{ id: string; epoch: number }>(sql, JSON.stringify(ids));
    return new Map(rows.map(({ id, epoch }) => [id, epoch]));
  }

  async dueTasks(now: number, limit: number): Promise<string[]> {
    const sql = `SELECT id FROM tasks WHERE wake_at <= ? AND ${NOT_ANOTHERS} ORDER BY wake_at LIMIT ?`;
    return (await this.#query<{ id: string }>(sql, now, this.#node, limit)).map(({ id }) => id);
  }

  async nextWake(): Promise<number | undefined> {
    const [row] = await this.#query<{ next: number | null }>(
      `SELECT wake_at AS next FROM tasks WHERE wake_at IS NOT NULL AND ${NOT_ANOTHERS} ORDER BY wake_at LIMIT 1`,
      this.#node,
    );
    return row?.next ?? undefined;
  }

  /** A row that a paused node has locked is skipped until a later call. */
  #claim(condition: string, ...params: SqlValue[]): Promise<LeasedTask[]> {
    return this.#query(
      `UPDATE tasks SET holder = ?, epoch = epoch + 1 WHERE id = ANY (ARRAY(
          SELECT id FROM tasks WHERE ${condition} AND ${ORPHANED} ORDER BY phase = 'queued' LIMIT ? FOR UPDATE SKIP LOCKED))
        RETURNING id, phase`,
      this.#node,
      ...params,
    );
  }
}
