/** Reads the trail of a task and of the tasks under it, and checks that the store still has all of it, unedited. */
import { sha256 } from "../../../protocol/encoding.ts";
import { attempt } from "../../../protocol/errors.ts";
import { claimsIn, claimsSchema } from "../../../protocol/handle/claims.ts";
import { traitsOf } from "../../config/agents.ts";
import type { Config } from "../../config/schema.ts";
import type { HandoffRecord, TaskStore } from "../../tasks/store.ts";
import type { TaskRecord } from "../../tasks/task.ts";
import { type GivenReceipt, type TakenReceipt, type TrailEvent, type TrailRow, takenName } from "../../tasks/trail.ts";
import { isFromTurns } from "./source.ts";

export interface StoreFault {
  code: "HANDOFF_MISSING" | "HANDOFF_MISPLACED" | "REQUEST_ALTERED";
  task: string;
  /** The handoff's number within its task. */
  handoff: number;
  message: string;
}

export interface StoredTrail {
  /** Oldest first, like the other lists. */
  handoffs: (HandoffRecord & { taken?: TakenReceipt })[];
  events: TrailRow<TrailEvent>[];
  given: TrailRow<GivenReceipt>[];
  faults: StoreFault[];
}

export async function readTrail(id: string, store: TaskStore, config: Config): Promise<StoredTrail> {
  // A task is read before its rows, so that they have every handoff that it has counted.
  const counted = new Map<string, Counted>();
  for (const each of (await store.trailRows(id)).tasks) {
    const task = (await store.load(each, ["request", "artifacts"]))?.snapshot;
    if (task) counted.set(each, { handoff: task.handoff, leads: task.leads, route: task.route, detours: task.detours });
  }
  const [records, { rows }] = [await store.trail(id), await store.trailRows(id)];
  const taken = new Map(rows.flatMap((row) => (row.type === "taken" ? [[`${row.task}/${row.name}`, row]] : [])));
  const handoffs = records.map((one) => ({ ...one, taken: taken.get(`${one.task}/${takenName(one.number)}`) }));
  const events = rows.filter((row) => row.type !== "taken" && row.type !== "given");

  const handoffsOf = groupBy(records, ({ task }) => task);
  const eventsOf = groupBy(events, ({ task }) => task);
  const faults: StoreFault[] = [];
  for (const [task, count] of counted) {
    const own = handoffsOf.get(task) ?? [];
    const gaps = gapsIn(count, { handoffs: own, events: eventsOf.get(task) ?? [] }, config);
    for (const fault of [...gaps, ...(await editsIn(task, own, store))]) faults.push({ task, ...fault });
  }
  return { handoffs, events, given: rows.filter((row) => row.type === "given"), faults };
}

type Counted = Pick<TaskRecord, "handoff" | "leads" | "route" | "detours">;
type Found = Omit<StoreFault, "task">;

function gapsIn(
  task: Counted,
  { handoffs, events }: Pick<StoredTrail, "handoffs" | "events">,
  config: Config,
): Found[] {
  const { handoff: latest, leads, route, detours = [] } = task;
  const teams = events.filter(({ type }) => type === "team").map(({ handoff }) => handoff);
  const present = new Set([...handoffs.map(({ number }) => number), ...teams]);
  const named = new Map(events.map(({ handoff, agent }) => [handoff, agent])).set(latest?.number, latest?.agent ?? "");
  // Store version 5 has no rows for the work of teams, which takes a number too.
  const mayBeTeam = (agent: string) => !config.agents.has(agent) || traitsOf(config.agents.get(agent)).staysInside;
  const mayBeTeams = (number: number) => {
    const agent = named.get(number);
    return leads && (agent ? [agent] : [route, ...detours].map((target) => target.agent)).some(mayBeTeam);
  };
  return Array.from({ length: latest?.number ?? 0 }, (_, at) => at + 1)
    .filter((handoff) => !present.has(handoff) && !mayBeTeams(handoff))
    .map((handoff) => ({ code: "HANDOFF_MISSING", handoff, message: `The store has lost handoff ${handoff}.` }));
}

async function editsIn(task: string, handoffs: HandoffRecord[], store: TaskStore): Promise<Found[]> {
  if (handoffs.length === 0) return [];
  const turns = (await store.load(task, ["artifacts"]))?.snapshot.turns;
  const numbers = new Map<string, number>();
  for (const { handle, number } of handoffs) numbers.set(await sha256(handle), number);
  const present = new Set(handoffs.map(({ number }) => number));
  const found: Found[] = [];
  for (const record of handoffs) {
    const { number: handoff, handle, source, isRequestEdited } = record;
    // A handle that can't be read fails the check of its signature.
    const claims = claimsSchema.safeParse(attempt(() => claimsIn(handle))).data;
    if (!claims) continue;
    const named = claims.parents.flatMap((parent) => numbers.get(parent) ?? []);
    if (named.some((other) => other >= handoff) || (present.has(handoff - 1) && !named.includes(handoff - 1))) {
      const message = `The handle of handoff ${handoff} does not follow the one before it.`;
      found.push({ code: "HANDOFF_MISPLACED", handoff, message });
    } else if (isRequestEdited || (source && turns && !(await isFromTurns(record, source, { turns, store })))) {
      const message = `The stored request is not the one that handoff ${handoff} was made from.`;
      found.push({ code: "REQUEST_ALTERED", handoff, message });
    }
  }
  return found;
}

export function groupBy<T, Key>(items: readonly T[], keyOf: (item: T) => Key): Map<Key, T[]> {
  const groups = new Map<Key, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key) ?? [];
    group.push(item);
    groups.set(key, group);
  }
  return groups;
}
