import { WaybillError } from "../../protocol/errors.ts";
import { formatDuration } from "../config/units.ts";
import type { Settings } from "../settings.ts";
import type { TaskRecord } from "../tasks/task.ts";
import type { Caller, Quota } from "./callers.ts";
import { Rates } from "./rates.ts";

/** The MCP methods that put an agent to work without a task. */
const INQUIRIES: unknown[] = ["resources/read", "resources/subscribe", "prompts/get", "completion/complete"];

/** A quota, and the key under which its use is counted. */
interface Meter extends Partial<Quota> {
  key: string;
}

/** Rate and concurrency limits, per caller, agent and skill. They are counted in this process. */
export class Throttle {
  readonly #settings: () => Settings;
  readonly #rates = new Rates();
  /** For each task at work, the keys under which it holds a slot. */
  readonly #slots = new Map<string, string[]>();
  readonly #busy = new Map<string, number>();

  constructor(settings: () => Settings) {
    this.#settings = settings;
  }

  /** Counts a new task, or refuses it. One that is refused counts towards nothing. */
  admit(caller: Caller, task: TaskRecord): void {
    const meters = this.#metersOf(task, caller.quota);
    for (const { key, setting, concurrency = Infinity } of meters) {
      if ((this.#busy.get(key) ?? 0) < concurrency) continue;
      const message = `Too many tasks are at work (${setting}.concurrency is ${concurrency}). Try again when one ends.`;
      throw new WaybillError("RATE_LIMITED", message, { retryAfter: 1 });
    }
    this.#spend(meters);
    this.#hold(task.id, meters);
  }

  /** Counts an MCP request towards its caller's rate, if it is an inquiry, or refuses it. */
  inquire({ name, quota }: Caller, method: unknown): void {
    if (INQUIRIES.includes(method)) this.#spend([callerMeter(name, quota)]);
  }

  /**
   * Hears of each task as it is stored. One that could not be stored is given as its id alone.
   * A task that was answered or recovered takes its slots back even above a limit, since it was admitted once.
   */
  observe(task: TaskRecord | string): void {
    if (typeof task === "string") this.#release(task);
    else if (["waiting", "escalated", "ended"].includes(task.phase)) this.#release(task.id);
    else if (!this.#slots.has(task.id)) this.#hold(task.id, this.#metersOf(task));
  }

  #metersOf({ owner, route: { agent, skill } }: TaskRecord, quota?: Quota): Meter[] {
    const { rate, concurrency, perSkill } = this.#settings().config.agents.get(agent) ?? {};
    const meter = (setting: string, limits?: Partial<Quota>) => ({ key: setting, setting, ...limits });
    const meters = [callerMeter(owner, quota), meter(`agents.${agent}`, { rate, concurrency })];
    if (skill !== undefined) meters.push(meter(`agents.${agent}.perSkill.${skill}`, perSkill?.[skill]));
    return meters;
  }

  #spend(meters: Meter[]): void {
    const now = Date.now();
    const waits = meters.flatMap(({ key, setting, rate }) =>
      rate ? [{ key, setting, rate, ms: this.#rates.wait(key, rate, now) }] : [],
    );
    const [longest] = waits.sort((a, b) => b.ms - a.ms);
    if (longest && longest.ms > 0) {
      const { setting, rate, ms } = longest;
      const retryAfter = Math.ceil(ms / 1000);
      const limit = `${setting}.rate is ${rate.amount} in ${formatDuration(rate.period)}`;
      throw new WaybillError("RATE_LIMITED", `Too many requests (${limit}). Try again in ${retryAfter}s.`, {
        retryAfter,
      });
    }
    for (const { key, rate } of waits) this.#rates.take(key, rate, now);
  }

  #hold(id: string, meters: Meter[]): void {
    const keys = meters.map(({ key }) => key);
    this.#slots.set(id, keys);
    for (const key of keys) this.#busy.set(key, (this.#busy.get(key) ?? 0) + 1);
  }

  #release(id: string): void {
    for (const key of this.#slots.get(id) ?? []) {
      const left = (this.#busy.get(key) ?? 1) - 1;
      if (left > 0) this.#busy.set(key, left);
      else this.#busy.delete(key);
    }
    this.#slots.delete(id);
  }
}

function callerMeter(name: string, quota: Quota | undefined): Meter {
  return { key: `callers.${name}`, ...quota };
}
