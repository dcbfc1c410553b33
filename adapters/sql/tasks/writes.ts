/** The statements that make up one write to a task, or its deletion. */

import { exactCanonicalJson } from "../../../protocol/canonical.ts";
import { fromIsoTime } from "../../../protocol/encoding.ts";
import { writingJson } from "../../../protocol/json-text/write.ts";
import type { Sliced } from "../../../protocol/slices.ts";
import { inTurns, mapSliced } from "../../../protocol/slices.ts";
import type { HandoffOutcome } from "../../../src/tasks/events.ts";
import type { Blob, HandoffRecord, Pin, Write } from "../../../src/tasks/store.ts";
import type { TaskRecord } from "../../../src/tasks/task.ts";
import { isRunning, wakeTime } from "../../../src/tasks/task.ts";
import { insertionOfAudit } from "../audit/rows.ts";
import type { Driver, SqlValue, Statement } from "../driver.ts";
import { insertionInto } from "../driver.ts";
import { inboxDeletionOf } from "../inbox/rows.ts";
import { insertionOfJobs } from "../jobs.ts";
import { foldHandle, sourceOfBlob } from "./copies.ts";
import { packHead } from "./packing.ts";
import { split } from "./payloads.ts";
import { APPEND, CHANGING, FIXED } from "./staging.ts";
import { ownerLock, tally } from "./tallies.ts";
import { insertionOfTrail } from "./trail.ts";

const INSERT_TASK = `${insertionInto("tasks", [...FIXED, ...CHANGING])} ON CONFLICT DO NOTHING`;
const UPDATE_TASK = `UPDATE tasks SET ${CHANGING.map((column) => `${column} = ?`).join(", ")}
  WHERE id = ? AND version = ? AND epoch = ?`;
const INSERT_HANDOFF = `INSERT INTO handoffs (task, owner, number, agent, outcome, started_at, stripped_out, tickets, source, handle)
  VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`;
const END_HANDOFF = "UPDATE handoffs SET outcome = ?, ended_at = ?, stripped_back = ? WHERE number = ? AND task = ?";

/** A longer snapshot would soon be merged, and so gains nothing by being written twice. */
const MAX_STAGED = 32 * 1024;

/** It returns a promise only for a large write, whose JSON is written in turns. */
export function statementsOf(write: Write, { isStaging = false }: Driver): Statement[] | Promise<Statement[]> {
  return inTurns(writing(write, isStaging));
}

function* writing(write: Write, isStaging: boolean): Sliced<Statement[]> {
  const { task, blobs, jobs, entries } = write;
  return [
    ...(write.append ? yield* appendEvents(write) : yield* writeSnapshot(write, isStaging)),
    ...blobs.flatMap((blob) => writeBlob(blob, task)),
    ...insertionOfTrail(task.id, entries),
    ...insertionOfJobs(task.id, jobs),
    ...insertionOfAudit(entries),
  ];
}

export function deletionOf({ id, owner }: { id: string; owner: string }): Statement[] {
  const unshared = `DELETE FROM blobs WHERE (sha256, owner) IN (SELECT sha256, owner FROM blob_uses WHERE task = ?)
    AND NOT EXISTS (SELECT 1 FROM blob_uses AS other
      WHERE other.sha256 = blobs.sha256 AND other.owner = blobs.owner AND other.task <> ?)`;
  return [
    // Under the lock, no other task can start to use one of these blobs.
    { sql: unshared, params: [id, id], lock: ownerLock(owner) },
    ...["blob_uses", "payloads", "events", "handoffs", "trail_rows", "jobs", "job_bodies"].map((table) => ({
      sql: `DELETE FROM ${table} WHERE task = ?`,
      params: [id],
    })),
    ...inboxDeletionOf(id),
    // Of two writers that prune the same task, only one may subtract it from its tally.
    { sql: "DELETE FROM tasks WHERE id = ?", params: [id], guard: true },
  ];
}

function writeBlob({ sha256, value }: Blob, task: TaskRecord): Statement[] {
  const { id, owner } = task;
  const source = sourceOfBlob(value, task);
  const use = {
    sql: "INSERT INTO blob_uses (sha256, owner, task, source) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
    params: [sha256, owner, id, source ?? null],
    lock: ownerLock(owner),
  };
  if (source !== undefined) return [use];
  const sql = "INSERT INTO blobs (sha256, owner, body) VALUES (?, ?, ?) ON CONFLICT DO NOTHING";
  return [{ sql, params: [sha256, owner, exactCanonicalJson(value)] }, use];
}

function* writeSnapshot(write: Write, isStaging: boolean): Sliced<Statement[]> {
  const { task, stored, lease, holder, hasTail } = write;
  const { head, statements, requestBytes, artifactBytes } = yield* split(task, stored);
  const { id, handoff, status } = task;
  const pin: Pin | undefined = handoff && { agent: handoff.agent, contextId: handoff.remote?.contextId };
  const body = packHead(head);
  const row = [
    ...[id, task.owner, task.contextId, task.messageId ?? null, task.root, task.parent ?? null, task.route.agent],
    (lease?.version ?? 0) + 1,
    lease?.epoch ?? 1,
    pin ? JSON.stringify(pin) : null,
    status.state,
    task.phase,
    isRunning(task) ? holder : null,
    wakeTime(task) ?? null,
    fromIsoTime(status.timestamp),
    requestBytes,
    artifactBytes,
    body,
  ];
  if (hasTail) statements.push({ sql: "DELETE FROM events WHERE task = ?", params: [id] });
  const isStaged = isStaging && body.length <= MAX_STAGED && canStage(write);
  return isStaged ? [toStaging(write, row), ...statements] : [...toTables(write, row), ...statements];
}

/** A staged row has room for one handoff, and counts its task if that has ended. */
function canStage({ task, wasOpen, handoffs, outcomes }: Write): boolean {
  return handoffs.length + outcomes.length <= 1 && (wasOpen === true || task.phase !== "ended");
}

function toStaging({ task, lease, handoffs: [handoff], outcomes: [outcome] }: Write, row: SqlValue[]): Statement {
  const { id, owner, contextId, messageId, parent } = task;
  return {
    sql: handoff ? APPEND.withHandoff : outcome ? APPEND.withOutcome : APPEND.snapshot,
    params: row.concat(handoff ? valuesOfHandoff(handoff, task) : outcome ? valuesOfOutcome(outcome) : []),
    stages: { id, owner, contextId, messageId, lease },
    admits: !lease && parent === undefined,
  };
}

function toTables(write: Write, row: SqlValue[]): Statement[] {
  const { task, lease } = write;
  const { id, parent } = task;
  const snapshot = lease
    ? { sql: UPDATE_TASK, params: [...row.slice(FIXED.length), id, lease.version, lease.epoch], about: id }
    : { sql: INSERT_TASK, params: row, admits: parent === undefined };
  return [...tally(write), { ...snapshot, guard: true }, ...writeHandoffs(write)];
}

function writeHandoffs({ task, handoffs, outcomes }: Write): Statement[] {
  const { id, owner } = task;
  return [
    ...handoffs.map((handoff) => ({ sql: INSERT_HANDOFF, params: [id, owner, ...valuesOfHandoff(handoff, task)] })),
    ...outcomes.map((outcome) => ({ sql: END_HANDOFF, params: [...valuesOfOutcome(outcome), id] })),
  ].map((statement) => ({ ...statement, about: id }));
}

function valuesOfHandoff(handoff: HandoffRecord, task: TaskRecord): SqlValue[] {
  const { number, agent, outcome, startedAt, stripped, tickets, source, handle } = handoff;
  return [
    ...[number, agent, outcome, startedAt, JSON.stringify(stripped), JSON.stringify(tickets)],
    source ? JSON.stringify(source) : null,
    foldHandle(handle, task),
  ];
}

function valuesOfOutcome({ number, state, findings }: HandoffOutcome): SqlValue[] {
  return [state, Date.now(), JSON.stringify(findings), number];
}

/** The task's row is locked, so that whoever takes the task over either sees these events or stops them. */
function* appendEvents(write: Write): Sliced<Statement[]> {
  const { task, lease, append = [] } = write;
  const { id } = task;
  const bodies = yield* mapSliced(append, (event) => writingJson(event));
  const events = append.map(({ sequence }, at) => ({
    sql: `INSERT INTO events (task, number, body) SELECT id, ?, ? FROM tasks WHERE id = ? AND version = ? AND epoch = ?
      /*pg FOR SHARE */ ON CONFLICT DO NOTHING`,
    params: [sequence, bodies[at] ?? "", id, lease?.version ?? 0, lease?.epoch ?? 0],
    guard: true,
    about: id,
  }));
  return [...events, ...writeHandoffs(write)];
}
