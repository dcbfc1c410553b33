/** A trail as a person reads it: who handed what to whom and why, and whether each handle verifies. */
import { decodeJwt, type JSONWebKeySet } from "jose";
import { isInterrupted, STATE } from "../../../protocol/a2a/model.ts";
import { audit } from "../../../protocol/handle/audit.ts";
import type { HandleClaims } from "../../../protocol/handle/claims.ts";
import type { HandoffRecord } from "../../tasks/store.ts";
import type { TaskRecord } from "../../tasks/task.ts";
import type { CheckedHandoff } from "./task-replies.ts";

export interface Tree {
  task: TaskRecord;
  /** Who sent `task`. */
  sender: string;
  /** Oldest first, like `handoffs`. */
  descendants: TaskRecord[];
  handoffs: HandoffRecord[];
  jwks: JSONWebKeySet;
}

type Placed = Pick<CheckedHandoff, "depth" | "cause" | "from"> & { record: HandoffRecord };

export async function checkTrail(tree: Tree): Promise<CheckedHandoff[]> {
  const placed = place(tree);
  const handoffs = placed.map(({ record: { handle, agent, task } }) => ({ handle, agent, task }));
  const [checked] = await audit([{ source: "store", content: { handoffs } }], [{ source: "own", jwks: tree.jwks }]);
  // The faults of the list, rather than of a handle, are for an exported trail and its seal.
  const own = checked?.faults.filter(({ code }) => !code.startsWith("LINK_")) ?? [];
  const faults = groupBy(own, ({ link }) => link);
  return placed.map(({ record, ...position }, index) => {
    const { task, number, agent, outcome, stripped, startedAt, endedAt, handle } = record;
    const link = checked?.links[index];
    return {
      task,
      number,
      ...position,
      to: agent,
      outcome,
      startedAt: new Date(startedAt).toISOString(),
      endedAt: endedAt === undefined ? undefined : new Date(endedAt).toISOString(),
      stripped,
      sha256: link?.sha256 ?? "",
      faults: (faults.get(index + 1) ?? []).map(({ code, message }) => ({ code, message })),
      payload: link?.claims && decodeJwt<HandleClaims>(handle).payload,
    };
  });
}

/** Puts each task's handoffs after that handoff of its parent during which it began. */
function place({ task: top, sender, descendants, handoffs }: Tree): Placed[] {
  const handoffsOf = groupBy(handoffs, ({ task }) => task);
  const startedBy = groupBy(descendants, ({ parent = "", createdAt }) => {
    const records = handoffsOf.get(parent);
    return records?.findLast(({ startedAt }) => startedAt <= createdAt) ?? records?.[0];
  });
  const visit = (task: TaskRecord, from: string, depth: number): Placed[] =>
    (handoffsOf.get(task.id) ?? []).flatMap((record, index, records) => {
      const before = records[index - 1];
      const cause = causeOf(task, before);
      const last = records.findLast(({ number, outcome }) => number < record.number && outcome === STATE.completed);
      return [
        { record, depth, cause, from: last && cause !== "answer" ? last.agent : from },
        ...(startedBy.get(record) ?? []).flatMap((child) => visit(child, record.agent, depth + 1)),
      ];
    });
  return visit(top, sender, 0);
}

function causeOf({ parent, delegator }: TaskRecord, before: HandoffRecord | undefined): Placed["cause"] {
  if (!before) return delegator !== undefined ? "delegation" : parent !== undefined ? "step" : "request";
  if (before.outcome === STATE.completed) return "handover";
  return isInterrupted(before.outcome) ? "answer" : "retry";
}

function groupBy<T, Key>(items: T[], keyOf: (item: T) => Key): Map<Key, T[]> {
  const groups = new Map<Key, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key) ?? [];
    group.push(item);
    groups.set(key, group);
  }
  return groups;
}
