/** A task tree's trail for display: who handed work to whom and why, with each handle checked against our keys. */

import type { JSONWebKeySet } from "jose";
import { isInterrupted, isSettled, STATE } from "../../../protocol/a2a/model.ts";
import { audit } from "../../../protocol/handle/audit.ts";
import { claimsIn, type HandleClaims } from "../../../protocol/handle/claims.ts";
import { groupBy, type StoredTrail } from "../../dispatch/trail/read.ts";
import type { TaskRecord } from "../../tasks/task.ts";
import type { RefusedStep, TrailRow } from "../../tasks/trail.ts";
import type { TrailEntry } from "./task-replies.ts";

export interface Tree {
  task: TaskRecord;
  /** Who sent `task`. */
  sender: string;
  /** Oldest first. */
  descendants: TaskRecord[];
  stored: StoredTrail;
}

type Handoff = StoredTrail["handoffs"][number];
type Event = StoredTrail["events"][number];

interface Work extends Pick<TrailEntry, "kind" | "number" | "outcome" | "error" | "question" | "answer"> {
  agent: string;
  startedAt: number;
  endedAt?: number;
  handoff?: Handoff;
  /** The operator who answered. */
  by?: string;
}

type Leg = Work & Pick<TrailEntry, "task" | "depth" | "cause" | "from" | "stripped">;

export async function checkTrail(tree: Tree, jwks: JSONWebKeySet): Promise<TrailEntry[]> {
  const legs = legsOf(tree);
  const seals = await sealsOf(legs, jwks);
  const lapses = groupBy(tree.stored.faults, ({ task, handoff }) => `${task}/${handoff}`);
  return legs.map(({ agent, by, handoff, startedAt, endedAt, ...leg }) => {
    const seal = leg.kind === "missing" ? { sha256: "", faults: [] } : handoff && seals.get(handoff);
    const faults = [...(seal?.faults ?? []), ...(lapses.get(`${leg.task}/${leg.number}`) ?? [])];
    return {
      ...leg,
      to: by ?? agent,
      startedAt: new Date(startedAt).toISOString(),
      endedAt: endedAt === undefined ? undefined : new Date(endedAt).toISOString(),
      seal: seal && { ...seal, faults: faults.map(({ code, message }) => ({ code, message })) },
    };
  });
}

async function sealsOf(legs: Leg[], jwks: JSONWebKeySet): Promise<Map<Handoff, TrailEntry["seal"]>> {
  const records = legs.flatMap(({ handoff }) => handoff ?? []);
  const handoffs = records.map(({ handle, agent, task, taken }) => ({
    handle,
    agent,
    task,
    receipt: taken?.receipt,
    reply: taken?.reply,
  }));
  const keys = records.flatMap(({ taken }) => (taken?.key?.kty ? { ...taken.key, kty: taken.key.kty } : []));
  const content = { handoffs, keys: [...new Map(keys.map((key) => [JSON.stringify(key), key])).values()] };
  const [checked] = await audit([{ source: "store", content }], [{ source: "own", jwks }]);
  // `LINK_` faults concern the list as a whole, and apply only to an exported trail and its seal.
  const faults = groupBy(checked?.faults.filter(({ code }) => !code.startsWith("LINK_")) ?? [], ({ link }) => link);
  return new Map(
    records.map((record, index) => {
      const { sha256 = "", claims } = checked?.links[index] ?? {};
      const { handle, source, taken } = record;
      const payload = claims && claimsIn<HandleClaims>(handle).payload;
      const receipt = taken && (taken.key ? ("checked" as const) : ("unchecked" as const));
      const isRewritten = source?.sha256 !== undefined || undefined;
      return [record, { sha256, faults: faults.get(index + 1) ?? [], payload, isRewritten, receipt }];
    }),
  );
}

/** Orders the legs so that a child task's follow the parent's leg during which the child began. */
function legsOf({ task: top, sender, descendants, stored }: Tree): Leg[] {
  const handoffsOf = groupBy(stored.handoffs, ({ task }) => task);
  const eventsOf = groupBy(stored.events, ({ task }) => task);
  const missingOf = groupBy(
    stored.faults.filter(({ code }) => code === "HANDOFF_MISSING"),
    ({ task }) => task,
  );
  const childrenOf = groupBy(descendants, ({ parent }) => parent);
  const request = (task: TaskRecord, origin: string, depth: number): Leg[] => {
    const { id } = task;
    const events = eventsOf.get(id) ?? [];
    const missing = missingOf.get(id)?.map(({ handoff }) => handoff) ?? [];
    const works = withEvents(numberedWorks(task, { handoffs: handoffsOf.get(id) ?? [], events, missing }), events);
    const hosts = works.filter(({ kind }) => kind !== "unsent" && kind !== "operator");
    const steps = [
      ...(childrenOf.get(id) ?? []).map((child) => ({
        at: child.createdAt,
        legs: (from: string) => request(child, from, depth + 1),
      })),
      ...events
        .filter((event) => event.type === "refused-step")
        .map((event) => ({ at: event.at, legs: (from: string) => [refusedLeg(event, from, depth + 1)] })),
    ].sort((a, b) => a.at - b.at);
    const startedBy = groupBy(steps, ({ at }) => hosts.findLast(({ startedAt }) => startedAt <= at) ?? works[0]);
    const replies = events.flatMap((event) => (event.type === "operator" && event.action === "reply" ? event : []));
    let holder = origin;
    return works.flatMap((work, index) => {
      const before = works[index - 1];
      const cause = isRerouted(work, before, events) ? "reroute" : causeOf(task, work, before);
      if (before && cause === "handover") holder = before.agent;
      const stripped = work.handoff?.stripped ?? (before ? [] : (task.turns[0]?.findings ?? []));
      const answerer = replies.find(({ after }) => after === before?.number)?.by ?? origin;
      return [
        { ...work, task: id, depth, cause, from: cause === "answer" ? answerer : holder, stripped },
        ...(startedBy.get(work) ?? []).flatMap(({ legs }) => legs(work.agent)),
      ];
    });
  };
  return request(top, sender, 0);
}

/** What has each of a task's handoff numbers: a handoff, a team's work, or a row that the store has lost. */
function numberedWorks(
  task: TaskRecord,
  { handoffs, events, missing }: { handoffs: Handoff[]; events: Event[]; missing: number[] },
): Work[] {
  const works = new Map<number, Work>();
  for (const handoff of handoffs) {
    const { number, agent, outcome, startedAt, endedAt } = handoff;
    works.set(number, { kind: "handoff", number, agent, outcome, startedAt, endedAt, handoff });
  }
  for (const event of events) {
    if (event.type !== "team" || event.handoff === undefined) continue;
    const { handoff: number, agent, state: outcome, at } = event;
    const startedAt = works.get(number)?.startedAt ?? at;
    works.set(number, {
      kind: "team",
      number,
      agent,
      outcome,
      startedAt,
      endedAt: isSettled(outcome) ? at : undefined,
    });
  }
  const { handoff: latest, route, status, createdAt } = task;
  for (let number = 1; number <= (latest?.number ?? 0); number++) {
    if (works.has(number)) continue;
    // Store version 5 has no rows for the work of teams. Of a lost row, as of those, only the task knows something.
    const isLatest = number === latest?.number;
    const startedAt = works.get(number - 1)?.endedAt ?? createdAt;
    const end = isSettled(status.state) ? Date.parse(status.timestamp) : undefined;
    works.set(number, {
      kind: missing.includes(number) ? "missing" : "team",
      number,
      agent: isLatest ? latest.agent : route.agent,
      outcome: isLatest ? status.state : STATE.failed,
      startedAt,
      endedAt: isLatest ? end : (works.get(number + 1)?.startedAt ?? startedAt),
    });
  }
  return [...works.values()].sort((a, b) => a.number - b.number);
}

/** Gives each work its reason or its question, and adds what never reached an agent and what an operator answered. */
function withEvents(numbered: Work[], events: Event[]): Work[] {
  const works = new Map(numbered.map((work) => [work.number, { ...work }]));
  const others: Work[] = [];
  for (const event of events) {
    const { agent, at, after = 0 } = event;
    const work = works.get(event.handoff ?? 0);
    const alone = { number: after, agent, startedAt: at, endedAt: at };
    if (event.type === "failure") {
      const error = { code: event.code, message: event.message, fate: event.fate, next: event.next };
      if (work) work.error = error;
      else others.push({ ...alone, kind: "unsent", outcome: STATE.failed, error });
    } else if (event.type === "question") {
      if (work) work.question = event.text;
      else others.push({ ...alone, kind: "unsent", outcome: STATE.inputRequired, question: event.text });
    } else if (event.type === "operator" && event.action === "answer") {
      others.push({ ...alone, kind: "operator", outcome: STATE.completed, by: event.by, answer: event.text });
    }
  }
  return [...works.values(), ...others].sort((a, b) => a.number - b.number);
}

function causeOf({ parent, delegator }: TaskRecord, { kind }: Work, before: Work | undefined): TrailEntry["cause"] {
  if (kind === "operator") return "operator";
  if (!before) return delegator !== undefined ? "delegation" : parent !== undefined ? "step" : "request";
  if (before.outcome === STATE.completed) return "handover";
  return isInterrupted(before.outcome) ? "answer" : "retry";
}

function isRerouted(work: Work, before: Work | undefined, events: Event[]): boolean {
  if (!before || before.agent === work.agent || work.kind === "operator") return false;
  return events.some(({ type, at }) => type === "reroute" && before.startedAt <= at && at <= work.startedAt);
}

function refusedLeg({ task, agent, at, code, message }: TrailRow<RefusedStep>, from: string, depth: number): Leg {
  const error = { code, message, fate: "unsent", next: "fail" };
  const work: Work = { kind: "unsent", number: 0, agent, outcome: STATE.failed, startedAt: at, endedAt: at, error };
  return { ...work, task, depth, cause: "step", from, stripped: [] };
}
