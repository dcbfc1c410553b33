/**
 * How a task is spelled in its row. The names of the usual fields would take more room than their values, so those
 * fields are known by their places in a list. Any others follow as an object, and what a column has is left out.
 */

import type { TaskState } from "../../../protocol/a2a/model.ts";
import { fromIsoTime, isoTime } from "../../../protocol/encoding.ts";
import type { JsonObject } from "../../../protocol/json.ts";
import { fromJson, toJson } from "../../../protocol/json-text/number.ts";
import type { Phase } from "../../../src/tasks/task.ts";
import type { Head } from "./payloads.ts";

interface Layout {
  pack(value: unknown): unknown;
  unpack(packed: unknown): unknown;
}

/** The fields that have columns, each with a test of whether its column gives this value back. */
type Columns = Record<string, (value: string) => boolean>;

const always = () => true;
/** Not every database keeps a NUL, or half of a surrogate pair. */
const isPlainText = (text: string) => !/[\0\ud800-\udfff]/.test(text);
const isOurTime = (time: string) => isoTime(fromIsoTime(time)) === time;

const AS_IS: Layout = { pack: (value) => value, unpack: (packed) => packed };

function listOf({ pack, unpack }: Layout): Layout {
  return { pack: (list: unknown[]) => list.map(pack), unpack: (list: unknown[]) => list.map(unpack) };
}

/** A missing field has `null` in its place, so a field that is `null` goes with the others. */
function tupleOf(names: string[], inner: Record<string, Layout> = {}, columns: Columns = {}): Layout {
  const fields = names.map((name, place) => ({ name, place, layout: inner[name] ?? AS_IS }));
  const byName = new Map(fields.map((field) => [field.name, field]));
  return {
    pack(object: JsonObject) {
      const packed: unknown[] = [];
      const others: [string, unknown][] = [];
      for (const name in object) {
        const value = object[name];
        if (value === undefined) continue;
        const field = byName.get(name);
        if (field && value !== null) packed[field.place] = field.layout.pack(value);
        else if (!Object.hasOwn(columns, name) || !columns[name]?.(String(value))) others.push([name, value]);
      }
      if (others.length > 0) packed[fields.length] = Object.fromEntries(others);
      return packed;
    },
    unpack(packed: unknown[]) {
      const object: JsonObject = {};
      for (const { name, place, layout } of fields) {
        if ((packed[place] ?? null) !== null) object[name] = layout.unpack(packed[place]);
      }
      return packed.length > fields.length ? { ...object, ...Object(packed.at(-1)) } : object;
    },
  };
}

/** These lists are a stored format: no name may be added, moved or taken out. */
const HEAD = tupleOf(
  [
    ...["rows", "continues", "issuer", "route", "chain", "priority", "createdAt", "sequence", "clock", "turns"],
    ...["status", "artifacts", "room", "findings", "handoff", "metadata"],
  ],
  {
    route: tupleOf(["agent", "by", "skill"]),
    chain: tupleOf(["path", "parents", "hops"]),
    clock: tupleOf(["deadline", "limit", "reconnect", "heardAt", "patience"]),
    turns: listOf(tupleOf(["messageId", "findings", "content"], { content: tupleOf(["parts", "metadata", "a2a"]) })),
    status: tupleOf(["message"], {}, { state: always, timestamp: isOurTime }),
    artifacts: listOf(tupleOf(["artifactId", "parts"])),
    handoff: tupleOf(["number", "agent", "startedAt", "isOpen", "findingsFrom", "remote"], {
      remote: tupleOf(["taskId", "contextId"]),
    }),
  },
  { id: always, root: always, phase: always, owner: isPlainText, contextId: isPlainText, messageId: isPlainText },
);

export function packHead(head: Head): string {
  return toJson(HEAD.pack(head));
}

export interface HeadRow extends Record<"owner" | "context_id" | "root" | "body", string> {
  message_id: string | null;
  phase: Phase;
  state: TaskState;
  updated_at: number;
}

export function unpackHead(id: string, row: HeadRow): Head {
  const { owner, context_id: contextId, root, phase, state } = row;
  const body = fromJson(row.body);
  // Store version 5 has the task's own JSON.
  const stored = (Array.isArray(body) ? HEAD.unpack(body) : body) as Head;
  const columns = { id, owner, contextId, messageId: row.message_id ?? undefined, root, phase };
  const status = { state, timestamp: isoTime(row.updated_at) };
  return { ...columns, ...stored, status: { ...status, ...stored.status } };
}
