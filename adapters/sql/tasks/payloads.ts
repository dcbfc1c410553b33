/**
 * What is large in a task has rows of its own, each written once. So a snapshot costs what has changed, a list need not
 * read them, and a handle or a blob can point to a request instead of repeating it.
 */

import type { Artifact } from "../../../protocol/a2a/model.ts";
import { WaybillError } from "../../../protocol/errors.ts";
import { fromJson } from "../../../protocol/json-text/number.ts";
import { OWN_JSON, parsingJson } from "../../../protocol/json-text/parse.ts";
import { writingJson } from "../../../protocol/json-text/write.ts";
import type { Sliced } from "../../../protocol/slices.ts";
import { weightOf } from "../../../src/io/memory/weight.ts";
import { previewOf } from "../../../src/tasks/results.ts";
import type { TaskRecord, Turn } from "../../../src/tasks/task.ts";
import { artifactsOf } from "../../../src/tasks/task.ts";
import type { Statement } from "../driver.ts";

/** A value of up to this weight stays in its task's row. */
const INLINE_BYTES = 2048;
/** The fields of a message that may be large. */
const FIELDS = ["parts", "context", "metadata", "a2a"] as const;
/** A field of up to this weight is always read, and so needs no preview. */
const SHORT_BYTES = 32 * 1024;
const ARTIFACTS = "artifacts";

export const PAYLOAD_TABLES = [
  `CREATE TABLE payloads (
    task TEXT NOT NULL, name TEXT NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (task, name))`,
  "ALTER TABLE tasks ADD COLUMN request_bytes BIGINT NOT NULL DEFAULT 0",
  "ALTER TABLE tasks ADD COLUMN artifact_bytes BIGINT NOT NULL DEFAULT 0",
  "ALTER TABLE tasks ADD COLUMN crashes INTEGER NOT NULL DEFAULT 0",
  "ALTER TABLE blob_uses ADD COLUMN source TEXT",
];

/**
 * A `request` row is one field of a turn's message, and is named as `0/parts`. So is a `short` row. A `turn` row is the
 * rest of a turn that is not the latest, and is named by its index.
 */
const PAYLOAD_KINDS = ["request", "artifacts", "short", "turn"] as const;
type PayloadKind = (typeof PAYLOAD_KINDS)[number];

interface PayloadRow {
  name: string;
  kind: string;
  body: string;
}

/** What a task's own row has. Previews stand for its large values, and it has only the latest turn. */
export interface Head extends TaskRecord {
  /** How many rows of each of `PAYLOAD_KINDS` belong to it. */
  rows?: number[];
}

/** Returns undefined for a turn that has a row of its own. */
export function turnIn({ turns, rows }: Head, index: number): Turn | undefined {
  return turns[index - (rows?.[PAYLOAD_KINDS.indexOf("turn")] ?? 0)];
}

/** What the messages of some turns have in rows. */
interface Total {
  request: number;
  short: number;
  requestBytes: number;
}

/** The snapshots that are stored with rows. Store version 5 kept everything in the task's own. */
const wereSplit = new WeakSet<TaskRecord>();
const weights = new WeakMap<object, number>();

/** A value's weight if it needs a row, and otherwise 0. */
function rowWeightOf(value: object | undefined): number {
  if (value === undefined) return 0;
  const weight = weights.get(value) ?? weightOf(value);
  if (weight <= INLINE_BYTES) return 0;
  weights.set(value, weight);
  return weight;
}

/** The fields of a turn's message that have rows. */
export function requestRowsOf({ content }: Turn, index: number) {
  return FIELDS.flatMap((field) => {
    const value = content[field];
    const weight = rowWeightOf(value);
    const kind = weight > SHORT_BYTES ? ("request" as const) : ("short" as const);
    return value && weight > 0 ? { name: `${index}/${field}`, kind, field, value, weight } : [];
  });
}

/** Earlier turns never change, so what they add up to is kept with the last of them. */
const totals = new WeakMap<Turn, Total>();

function totalOf(turns: Turn[]): Total {
  const known = turns.findLastIndex((turn) => totals.has(turn));
  const last = turns[known];
  const total = { request: 0, short: 0, requestBytes: 0, ...(last && totals.get(last)) };
  for (const [offset, turn] of turns.slice(known + 1).entries()) {
    for (const { kind, weight } of requestRowsOf(turn, known + 1 + offset)) {
      total[kind]++;
      if (kind === "request") total.requestBytes += weight;
    }
    if (turn !== turns.at(-1)) totals.set(turn, { ...total });
  }
  return total;
}

interface Split {
  head: Head;
  /** The statements for the other rows. */
  statements: Statement[];
  requestBytes: number;
  artifactBytes: number;
}

/** Takes a snapshot apart. Of the rows of the `stored` one, only those that have changed are written again. */
export function* split(task: TaskRecord, stored: TaskRecord | undefined): Sliced<Split> {
  const before = stored && wereSplit.has(stored) ? stored : undefined;
  const { id, turns } = task;
  const artifacts = artifactsOf(task);
  const { request, short, requestBytes } = totalOf(turns);
  const artifactBytes = rowWeightOf(artifacts);
  const statements: Statement[] = [];
  if (task.artifacts !== before?.artifacts) {
    if (artifactBytes > 0) statements.push(yield* put(id, { name: ARTIFACTS, kind: "artifacts", value: artifacts }));
    else if (before && rowWeightOf(artifactsOf(before)) > 0) {
      statements.push({ sql: "DELETE FROM payloads WHERE task = ? AND name = ?", params: [id, ARTIFACTS] });
    }
  }
  const rows = [request, artifactBytes > 0 ? 1 : 0, short, Math.max(0, turns.length - 1)];
  const whole = artifacts === task.artifacts ? task : { ...task, artifacts };
  if (rows.every((count) => count === 0)) return { head: whole, statements, requestBytes, artifactBytes };

  wereSplit.add(task);
  const head: Head = { ...task, artifacts: artifactBytes > 0 ? artifacts.slice(-1).map(abridged) : artifacts, rows };
  const from = Math.max(0, (before?.turns.length ?? 0) - 1);
  for (const [offset, turn] of turns.slice(from).entries()) {
    const index = from + offset;
    const value = { ...turn, content: { ...turn.content } };
    for (const row of requestRowsOf(turn, index)) {
      if (row.value !== before?.turns[index]?.content[row.field]) statements.push(yield* put(id, row));
      const preview = row.kind === "request" ? [{ text: previewOf(turn.content.parts) }] : [];
      Object.assign(value.content, { [row.field]: row.field === "parts" ? preview : {} });
    }
    if (index === turns.length - 1) head.turns = [value];
    else statements.push(yield* put(id, { name: String(index), kind: "turn", value }));
  }
  return { head, statements, requestBytes, artifactBytes };
}

function* put(task: string, row: { name: string; kind: PayloadKind; value: unknown }): Sliced<Statement> {
  return {
    sql: `INSERT INTO payloads (task, name, kind, body) VALUES (?, ?, ?, ?)
      ON CONFLICT (task, name) DO UPDATE SET kind = excluded.kind, body = excluded.body`,
    params: [task, row.name, row.kind, yield* writingJson(row.value)],
  };
}

/** Puts a snapshot together. Where the rows of a kind were not read, it keeps their previews. */
export function* join(
  { rows: counts, ...task }: Head,
  rows: PayloadRow[],
  omitted: readonly PayloadKind[],
): Sliced<TaskRecord> {
  if (!counts) return task;
  const ofKind = (kind: PayloadKind) => rows.filter((row) => row.kind === kind);
  if (PAYLOAD_KINDS.some((kind, at) => !omitted.includes(kind) && ofKind(kind).length !== counts[at])) {
    throw damaged(task.id);
  }
  const earlier = ofKind("turn").sort((a, b) => Number(a.name) - Number(b.name));
  const turns = [...earlier.map(({ body }): Turn => fromJson(body)), ...task.turns];
  const whole = { ...task, turns };
  for (const { name, body } of rows.filter(({ kind }) => kind === "request" || kind === "short")) {
    const [index, field = ""] = name.split("/");
    Object.assign(turns[Number(index)]?.content ?? {}, { [field]: yield* parsingJson(body, OWN_JSON) });
  }
  for (const { body } of ofKind("artifacts")) Object.assign(whole, { artifacts: yield* parsingJson(body, OWN_JSON) });
  if (omitted.length === 0) wereSplit.add(whole);
  return whole;
}

export function damaged(task: string): WaybillError {
  return new WaybillError("STORE_DAMAGED", `The record of task ${task} is damaged. Run waybill check.`);
}

function abridged({ artifactId, parts }: Artifact): Artifact {
  return { artifactId, parts: [{ text: previewOf(parts) }] };
}
