/** The rows of a task's trail that are not handoffs. They are written once, and go with their task. */
import { fromJson, toJson } from "../../../protocol/json-text/number.ts";
import type { LogEntry } from "../../../src/tasks/store.ts";
import type { TrailRow } from "../../../src/tasks/trail.ts";
import type { Query, Statement } from "../driver.ts";

export const TRAIL_TABLES = [
  "CREATE TABLE trail_rows (task TEXT NOT NULL, name TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (task, name))",
  "ALTER TABLE handoffs ADD COLUMN source TEXT",
];

/** Names `tree`: the task of its one parameter, and the tasks under that. */
export const WITH_TREE = `WITH RECURSIVE tree (id) AS (
  SELECT id FROM tasks WHERE id = ? UNION ALL SELECT tasks.id FROM tasks JOIN tree ON tasks.parent = tree.id)`;

export function insertionOfTrail(task: string, entries: LogEntry[] = []): Statement[] {
  return entries.flatMap(({ log, body }) =>
    log === "trail" ? insertionOfRow(task, String(body.name), toJson(body)) : [],
  );
}

/** The task's row is locked, so that no row is left behind by a task that is being deleted. */
export function insertionOfRow(task: string, name: string, body: string): Statement {
  return {
    sql: `INSERT INTO trail_rows (task, name, body) SELECT id, ?, ? FROM tasks WHERE id = ?
      /*pg FOR KEY SHARE */ ON CONFLICT DO NOTHING`,
    params: [name, body, task],
    about: task,
  };
}

export async function readRow(query: Query, task: string, name: string): Promise<TrailRow | undefined> {
  const [row] = await query<{ body: string }>("SELECT body FROM trail_rows WHERE task = ? AND name = ?", task, name);
  return row && fromJson(row.body);
}

export async function readTree(query: Query, task: string): Promise<{ tasks: string[]; rows: TrailRow[] }> {
  const found = await query<{ id: string; body: string | null }>(
    `${WITH_TREE} SELECT id, body FROM tree LEFT JOIN trail_rows ON task = id`,
    task,
  );
  const rows = found.flatMap(({ body }) => (body === null ? [] : fromJson<TrailRow>(body)));
  rows.sort((a, b) => a.at - b.at || (a.name < b.name ? -1 : 1));
  return { tasks: [...new Set(found.map(({ id }) => id))], rows };
}
