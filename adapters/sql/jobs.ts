import { fromJson, toJson } from "../../protocol/json-text/number.ts";
import type { DueJob, JobQueue, JobStore, RunningJob, StoredJob } from "../../src/tasks/jobs.ts";
import { type Driver, type Query, queryOn, type Statement, unavailable, wins } from "./driver.ts";
import { ownerLock } from "./tasks/tallies.ts";

/** Only the first job of each lane is in the indexes, so those that wait behind it cost a query nothing. */
const FIRST = "is_first = 1";

export const JOB_QUEUES = [
  "ALTER TABLE jobs ADD COLUMN queue TEXT NOT NULL DEFAULT ''",
  "ALTER TABLE jobs ADD COLUMN is_first INTEGER NOT NULL DEFAULT 0",
  "ALTER TABLE jobs ADD COLUMN size BIGINT NOT NULL DEFAULT 0",
  "ALTER TABLE jobs ADD COLUMN body_id TEXT",
  `UPDATE jobs SET queue = kind || '//' || owner, size = length(body),
    is_first = CASE WHEN number = (SELECT MIN(number) FROM jobs AS other WHERE other.lane = jobs.lane) THEN 1 ELSE 0 END`,
  "DROP INDEX jobs_by_wake",
  "DROP INDEX jobs_by_task",
  `CREATE INDEX jobs_by_wake ON jobs (wake_at, queue) WHERE ${FIRST}`,
  `CREATE INDEX jobs_by_queue ON jobs (queue, wake_at) WHERE ${FIRST}`,
  "CREATE INDEX jobs_by_task ON jobs (task, body_id)",
  "CREATE TABLE job_bodies (task TEXT NOT NULL, id TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (task, id))",
];

/** A longer body has a row of its own, which jobs can share and which a change of their times doesn't rewrite. */
const MAX_INLINE_CHARACTERS = 2048;
/** With more jobs due than this, it is cheaper to visit each queue than each job. */
const MAX_SCANNED = 64;

/** Steps from each queue to the next in the index, over all the jobs between. */
const DUE_QUEUES = `WITH RECURSIVE heads (name) AS (
    SELECT (SELECT queue FROM jobs WHERE ${FIRST} ORDER BY queue LIMIT 1)
    UNION ALL SELECT (SELECT queue FROM jobs WHERE ${FIRST} AND queue > name ORDER BY queue LIMIT 1)
      FROM heads WHERE name IS NOT NULL)
  SELECT name AS queue FROM heads
    WHERE (SELECT wake_at FROM jobs WHERE ${FIRST} AND queue = name ORDER BY wake_at LIMIT 1) <= ?`;

const ONE = "lane = ? AND number = ?";

export function insertionOfJobs(task: string, jobs: StoredJob[]): Statement[] {
  const statements: Statement[] = [];
  const bodies = new Map<unknown, { text: string; id: string | null }>();
  const store = (body: unknown) => {
    const text = toJson(body);
    const id = text.length > MAX_INLINE_CHARACTERS ? crypto.randomUUID() : null;
    if (id)
      statements.push({ sql: "INSERT INTO job_bodies (task, id, body) VALUES (?, ?, ?)", params: [task, id, text] });
    bodies.set(body, { text, id });
    return { text, id };
  };
  for (const job of jobs) {
    const { lane, number, kind, owner, wakeAt, attempts, body, extraSize = 0 } = job;
    const { text, id } = bodies.get(body) ?? store(body);
    const size = text.length + extraSize;
    statements.push({
      sql: `INSERT INTO jobs (lane, number, kind, owner, task, wake_at, attempts, queue, size, body_id, body, is_first)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, COALESCE((SELECT 0 FROM jobs WHERE lane = ? LIMIT 1), 1))`,
      params: [lane, number, kind, owner, task, wakeAt, attempts, nameOf(job), size, id, id ? "" : text, lane],
      // Otherwise the job ahead of it could end meanwhile, unaware of this one, and leave the lane without a first.
      lock: ownerLock(owner),
    });
  }
  return statements;
}

/** The jobs, over any SQL driver. */
export class SqlJobs implements JobStore {
  readonly #driver: Driver;
  readonly #query: Query;

  constructor(driver: Driver) {
    this.#driver = driver;
    this.#query = queryOn(driver);
  }

  async dueQueues(now: number): Promise<JobQueue[]> {
    const sql = `SELECT queue FROM jobs WHERE ${FIRST} AND wake_at <= ? ORDER BY wake_at LIMIT ?`;
    const earliest = await this.#query<{ queue: string }>(sql, now, MAX_SCANNED);
    const rows = earliest.length < MAX_SCANNED ? earliest : await this.#query<{ queue: string }>(DUE_QUEUES, now);
    return [...new Set(rows.map(({ queue }) => queue))].map(queueOf);
  }

  async due(queue: JobQueue, now: number, limit: number): Promise<DueJob[]> {
    const rows = await this.#query<Pick<DueJob, "lane" | "number" | "attempts" | "size"> & { wake_at: number }>(
      `SELECT lane, number, attempts, size, wake_at FROM jobs WHERE ${FIRST} AND queue = ? AND wake_at <= ?
        ORDER BY wake_at LIMIT ?`,
      nameOf(queue),
      now,
      limit,
    );
    return rows.map(({ wake_at, ...job }) => ({ ...queue, ...job, wakeAt: wake_at }));
  }

  take({ lane, number, wakeAt }: DueJob, until: number): Promise<boolean> {
    const sql = `UPDATE jobs SET wake_at = ? WHERE ${ONE} AND wake_at = ?`;
    return wins(this.#driver, [{ sql, params: [until, lane, number, wakeAt], guard: true }]);
  }

  async load(job: DueJob): Promise<RunningJob | undefined> {
    const [row] = await this.#query<{ version: number; body: string }>(
      `SELECT (SELECT version FROM tasks WHERE id = jobs.task) AS version,
        COALESCE((SELECT body FROM job_bodies WHERE task = jobs.task AND id = jobs.body_id), body) AS body
        FROM jobs WHERE ${ONE}`,
      job.lane,
      job.number,
    );
    return row && { ...job, body: fromJson(row.body), taskVersion: row.version };
  }

  reschedule(job: DueJob, wakeAt: number | undefined): Promise<void> {
    const { lane, number, attempts } = job;
    const sql = `UPDATE jobs SET wake_at = ?, attempts = ? WHERE ${ONE}`;
    return this.#driver
      .batch(wakeAt === undefined ? deletionOf(job) : [{ sql, params: [Math.round(wakeAt), attempts, lane, number] }])
      .catch(unavailable);
  }

  async nextWake(after: number): Promise<number | undefined> {
    const sql = `SELECT MIN(wake_at) AS next FROM jobs WHERE ${FIRST} AND wake_at > ?`;
    return (await this.#query<{ next: number | null }>(sql, after))[0]?.next ?? undefined;
  }
}

/** Deletes a job, and its body unless another job shares it. The next in its lane becomes the first. */
function deletionOf({ lane, number, owner }: DueJob): Statement[] {
  return [
    {
      sql: `DELETE FROM job_bodies WHERE (task, id) = (SELECT task, body_id FROM jobs WHERE ${ONE})
        AND (SELECT COUNT(*) FROM jobs WHERE task = job_bodies.task AND body_id = job_bodies.id) = 1`,
      params: [lane, number],
      lock: ownerLock(owner),
    },
    { sql: `DELETE FROM jobs WHERE ${ONE}`, params: [lane, number] },
    {
      sql: "UPDATE jobs SET is_first = 1 WHERE lane = ? AND number = (SELECT MIN(number) FROM jobs WHERE lane = ?)",
      params: [lane, lane],
    },
  ];
}

function nameOf({ kind, receiver = "", owner }: JobQueue): string {
  return `${kind}/${receiver}/${owner}`;
}

function queueOf(name: string): JobQueue {
  const [kind = "", receiver, ...owner] = name.split("/");
  return { kind, receiver: receiver || undefined, owner: owner.join("/") };
}
