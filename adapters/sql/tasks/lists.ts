/** The indexes that lists of tasks read, and the statements that read them. */
import { isTerminal, STATE } from "../../../protocol/a2a/model.ts";
import type { TaskFilter, TaskQuery, TaskSearch } from "../../../src/tasks/store.ts";
import type { SqlValue, Statement } from "../driver.ts";
import { ALL_HOURS, HOUR_MS, hourOf } from "./tallies.ts";

interface Clause {
  sql: string;
  params: SqlValue[];
}

// A query can use a partial index only if it repeats the index's condition.
const OPEN = "parent IS NULL AND phase <> 'ended'";
const ENDED = "parent IS NULL AND phase = 'ended'";
const UNUSUAL = `state <> '${STATE.completed}'`;
const ORDER = "ORDER BY updated_at DESC, id DESC";
const STOPPED = "phase IN ('waiting', 'escalated')";

/** A task enters most of these once, at its end, and so need not be moved in them as it changes. */
export const LIST_INDEXES = [
  "DROP INDEX tasks_by_owner",
  "DROP INDEX tasks_by_phase",
  "DROP INDEX tasks_by_parent",
  "CREATE INDEX tasks_by_parent ON tasks (parent, updated_at, id) WHERE parent IS NOT NULL",
  "CREATE INDEX tasks_by_end ON tasks (updated_at) WHERE phase = 'ended'",
  `CREATE INDEX stopped_tasks ON tasks (phase, updated_at, id) WHERE ${STOPPED}`,
  `CREATE INDEX open_tasks ON tasks (owner, updated_at, id, agent, state) WHERE ${OPEN}`,
  `CREATE INDEX ended_tasks ON tasks (owner, updated_at, id) WHERE ${ENDED}`,
  `CREATE INDEX ended_tasks_by_agent ON tasks (owner, agent, updated_at, id) WHERE ${ENDED}`,
  `CREATE INDEX ended_tasks_by_state ON tasks (owner, state, updated_at, id) WHERE ${ENDED} AND ${UNUSUAL}`,
];

/** Selects `id` and `updated_at`. One statement, so that a task which ends meanwhile is listed once. */
export function pageOf({ after, limit, ...filter }: TaskQuery): Statement {
  const { sql, params } = conditionOf(filter);
  const position = [after?.updatedAt ?? Number.MAX_SAFE_INTEGER, after?.id ?? ""];
  const selects = rangesOf(filter).map(
    (range) => `SELECT id, updated_at FROM tasks WHERE ${range} AND ${sql} AND (updated_at, id) < (?, ?)`,
  );
  const all = [...selects.flatMap(() => [...params, ...position]), limit];
  // PostgreSQL would read the whole of each range and sort them, unless each has the order and the limit itself.
  const ranges =
    selects.length === 1
      ? selects
      : selects.map((select) => `/*pg ( */ ${select} /*pg ${ORDER} LIMIT $${all.length}) */`);
  return { sql: `${ranges.join(" UNION ALL ")} ${ORDER} LIMIT ?`, params: all };
}

/** Selects a page as `pageOf` does, and says as `fits` which of its tasks the search finds. */
export function searchOf(query: TaskQuery, { id, caller, involving }: TaskSearch): Statement {
  const page = pageOf(query);
  const containing = (text?: string) => (text ? `%${text.toLowerCase().replace(/[!%_]/g, "!$&")}%` : undefined);
  const { sql, params } = allOf({
    "LOWER(tasks.id) LIKE ? ESCAPE '!'": containing(id),
    "LOWER(tasks.owner) LIKE ? ESCAPE '!'": containing(caller),
    "tasks.id IN (SELECT top FROM workers WHERE agent = ?)": involving,
  });
  return {
    sql: `WITH RECURSIVE page AS (${page.sql}),
      tree (top, id, agent) AS (
        SELECT tasks.id, tasks.id, tasks.agent FROM page CROSS JOIN tasks WHERE tasks.id = page.id
        UNION ALL SELECT tree.top, tasks.id, tasks.agent FROM tree CROSS JOIN tasks WHERE tasks.parent = tree.id),
      workers AS (
        SELECT top, agent FROM tree
        UNION ALL SELECT top, handoffs.agent FROM tree CROSS JOIN handoffs WHERE handoffs.task = tree.id)
      SELECT page.id, page.updated_at, CASE WHEN ${sql} THEN 1 ELSE 0 END AS fits
      FROM page CROSS JOIN tasks WHERE tasks.id = page.id ORDER BY page.updated_at DESC, page.id DESC`,
    params: [...(page.params ?? []), ...params],
  };
}

/** Selects `total`. */
export function countOf(filter: TaskFilter): Statement {
  const { sql, params } = conditionOf(filter);
  const terms = rangesOf(filter).flatMap((range) => {
    const counting = { sql: `SELECT COUNT(*) FROM tasks WHERE ${range} AND ${sql}`, params };
    return range.startsWith(ENDED) && filter.phase === undefined ? byTallies(counting, filter) : counting;
  });
  return {
    sql: `SELECT ${terms.map((term) => `(${term.sql})`).join(" + ")} AS total`,
    params: terms.flatMap((term) => term.params),
  };
}

/** Returns terms whose sum equals `counting`. They read tallies, and scan at most one hour of tasks. */
function byTallies(counting: Clause, { updatedSince, ...filter }: TaskFilter): Clause[] {
  const { sql, params } = conditionOf(filter);
  const sum = `SELECT CAST(COALESCE(SUM(size), 0) AS BIGINT) FROM tallies WHERE ${sql}`;
  if (updatedSince === undefined) return [{ sql: `${sum} AND hour = ?`, params: [...params, ALL_HOURS] }];
  const next = hourOf(updatedSince) + 1;
  return [
    { sql: `${counting.sql} AND updated_at < ?`, params: [...counting.params, next * HOUR_MS] },
    { sql: `${sum} AND hour >= ?`, params: [...params, next] },
  ];
}

/** The parts of the table that hold a list, each in the list's order in some index. */
function rangesOf({ parent, phase, contextId, state }: TaskFilter): string[] {
  if (parent !== null) return [phase === "waiting" || phase === "escalated" ? STOPPED : "TRUE"];
  // It means `parent IS NULL`, but leaves the planner no index other than the context's.
  if (contextId !== undefined) return ["root = id"];
  if (state !== undefined && !isTerminal(state)) return [OPEN];
  return [OPEN, state === undefined || state === STATE.completed ? ENDED : `${ENDED} AND ${UNUSUAL}`];
}

function conditionOf(filter: TaskFilter): Clause {
  return allOf({
    "owner = ?": filter.owner,
    "parent = ?": filter.parent ?? undefined,
    "phase = ?": filter.phase,
    "agent = ?": filter.agent,
    "context_id = ?": filter.contextId,
    "state = ?": filter.state,
    "updated_at >= ?": filter.updatedSince,
  });
}

/** Joins the tests whose value is given. */
function allOf(tests: Record<string, SqlValue | undefined>): Clause {
  const given = Object.entries(tests).flatMap(([test, value]) => (value === undefined ? [] : [{ test, value }]));
  return { sql: given.map(({ test }) => test).join(" AND ") || "TRUE", params: given.map(({ value }) => value) };
}
