/** Sums events by the hour, and those sums by whatever a reader asks for. */
import { fromIsoTime, isoTime } from "../../../protocol/encoding.ts";
import { fromMicros, periodAt, toMicros } from "../../config/sections/money.ts";
import { bounded, type LoggedEvent } from "./event.ts";
import { FIGURES, type Figures, type HourlyUsage, type UsageField, type UsageRow } from "./store.ts";

export const DIMENSIONS = ["caller", "agent", "skill", "role", "day"] as const;
export type Dimension = (typeof DIMENSIONS)[number];

export type UsageTotal = Partial<Record<Dimension, string>> & Omit<Figures, "micros"> & { cost: number };

const NO_FAILURES = ["completed", "handed-over", "canceled"];
/** With the other names, these must fit in a row of an index. */
const MAX_ROLES_LENGTH = 1000;

export function hourlyUsageOf(events: LoggedEvent[]): HourlyUsage[] {
  const sums = new Map<string, HourlyUsage>();
  for (const { time, actor, target, outcome, roles, ms, tokens, cost = 0 } of events) {
    if (ms === undefined && tokens === undefined) continue;
    const key = `${time.slice(0, "2000-01-01T00".length)} ${roles ?? ""} ${actor.length} ${actor}${target}`;
    const sum = sums.get(key) ?? emptyUsage({ time, actor, target, roles });
    sums.set(key, sum);
    if (ms !== undefined) sum.calls++;
    if (ms !== undefined && isFailure(outcome)) sum.failures++;
    sum.ms += Math.round(ms ?? 0);
    sum.tokens += Math.round(tokens ?? 0);
    sum.micros += toMicros(cost);
  }
  return [...sums.values()];
}

export function isFailure(outcome: string): boolean {
  return !NO_FAILURES.includes(outcome);
}

function emptyUsage({ time, actor, target, roles = [] }: Pick<LoggedEvent, "time" | "actor" | "target" | "roles">) {
  const [agent = "", ...skill] = target.split("/");
  const at = fromIsoTime(time);
  const joined = roles.toSorted().join();
  return {
    hour: periodAt("hour", at).start,
    day: periodAt("day", at).start,
    caller: actor,
    agent: bounded(agent),
    skill: skill.join("/"),
    roles: joined.length > MAX_ROLES_LENGTH ? joined.slice(0, joined.lastIndexOf(",", MAX_ROLES_LENGTH)) : joined,
    ...{ calls: 0, failures: 0, ms: 0, tokens: 0, micros: 0 },
  };
}

export function fieldsOf(by: Dimension[]): UsageField[] {
  return by.map((dimension) => (dimension === "role" ? "roles" : dimension));
}

/** Adds rows up by some dimensions. A call counts under each role that its caller had. */
export class UsageTotals {
  readonly #by: Dimension[];
  readonly #totals = new Map<string, { names: string[]; figures: Figures }>();

  constructor(by: Dimension[]) {
    this.#by = by;
  }

  add(rows: UsageRow[]): void {
    for (const row of rows) {
      const day = row.day === undefined ? "" : isoTime(row.day).slice(0, "2000-01-01".length);
      for (const role of this.#by.includes("role") ? (row.roles ?? "").split(",") : [""]) {
        const names = this.#by.map((dimension) => ({ ...row, role, day })[dimension] ?? "");
        const key = JSON.stringify(names);
        const total = this.#totals.get(key);
        if (total) for (const figure of FIGURES) total.figures[figure] += row[figure];
        else this.#totals.set(key, { names, figures: { ...row } });
      }
    }
  }

  /** In the order of their names. */
  get rows(): UsageTotal[] {
    return [...this.#totals]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([, { names, figures }]) => {
        const { calls, failures, ms, tokens, micros } = figures;
        const named = Object.fromEntries(this.#by.map((dimension, at) => [dimension, names[at]]));
        return { ...named, calls, failures, ms, tokens, cost: fromMicros(micros) };
      });
  }
}
