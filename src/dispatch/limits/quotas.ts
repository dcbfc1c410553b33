import type { Caller, Quota } from "../../auth/callers/callers.ts";
import type { Settings } from "../../settings.ts";
import type { TaskRecord } from "../../tasks/task.ts";
import { OverloadGuard } from "./overload.ts";
import { AT_REST, type Meter, Rates, tooManyAtWork } from "./rates.ts";
import type { SharedQuotas } from "./shared-quotas.ts";

/** The MCP methods that put an agent to work without a task. */
const INQUIRIES: unknown[] = ["resources/read", "resources/subscribe", "prompts/get", "completion/complete"];

/** Does what `Rates.spend` does, in buckets that several processes share. */
export type SpendShared = (meters: Meter[]) => Promise<void>;

/** Rate and concurrency limits, per caller, agent and skill. All that is not shared is counted in this process. */
export class Quotas {
  readonly load: OverloadGuard;
  readonly #settings: () => Settings;
  readonly #spendShared: SpendShared | undefined;
  readonly #quotas: SharedQuotas | undefined;
  readonly #rates = new Rates();
  /** For each task at work, the keys under which it holds a slot. */
  readonly #slots = new Map<string, string[]>();
  readonly #busy = new Map<string, number>();

  constructor(settings: () => Settings, spendShared?: SpendShared, quotas?: SharedQuotas) {
    this.#quotas = quotas;
    this.#settings = settings;
    this.#spendShared = spendShared;
    this.load = new OverloadGuard(settings);
  }

  /** Counts a new task, or refuses it. One that is refused counts towards nothing. */
  async admit(caller: Caller, task: TaskRecord): Promise<void> {
    const meters = this.#metersOf(task, caller.quota);
    for (const meter of meters) {
      if ((this.#busy.get(meter.key) ?? 0) >= (meter.concurrency ?? Infinity)) throw tooManyAtWork(meter);
    }
    const shared = this.#sharedOf(meters);
    const own = meters.filter((meter) => !shared.includes(meter));
    this.load.admit(task);
    this.#hold(task.id, meters);
    try {
      if (shared.length > 0) {
        this.#rates.check(own, Date.now());
        await (this.#quotas?.spend(shared, task.id) ?? this.#spendShared?.(shared));
      }
      this.#rates.spend(own, Date.now());
    } catch (error) {
      this.observe(task.id);
      throw error;
    }
  }

  /** Counts an MCP request towards its caller's rate, if it is an inquiry, or refuses it. Only a shared rate is a wait. */
  inquire({ name, quota }: Caller, method: unknown): Promise<void> | undefined {
    if (!quota?.rate || !INQUIRIES.includes(method)) return undefined;
    const meters = [callerMeter(name, quota)];
    if (!this.#quotas) this.#rates.spend(meters, Date.now());
    return this.#quotas?.spend(meters);
  }

  /**
   * Hears of each task as it is stored. One that could not be stored is given as its id alone.
   * A task that was answered or recovered takes its slots back even above a limit, since it was admitted once.
   */
  observe(task: TaskRecord | string): void {
    this.load.observe(task);
    this.#quotas?.observe(task);
    if (typeof task === "string") this.#release(task);
    else if (AT_REST.includes(task.phase)) this.#release(task.id);
    else if (!this.#slots.has(task.id)) this.#hold(task.id, this.#metersOf(task));
  }

  /** Where each caller has a process of its own, only the rates of agents and skills are shared. */
  #sharedOf(meters: Meter[]): Meter[] {
    if (this.#quotas) return meters.filter(({ rate, concurrency }) => rate || concurrency !== undefined);
    return this.#spendShared ? meters.slice(1).filter(({ rate }) => rate) : [];
  }

  /** The caller's comes first. A task under another doesn't count towards it, or it would wait for its own root. */
  #metersOf({ id, owner, parent, route: { agent, skill } }: TaskRecord, quota?: Quota): Meter[] {
    const { rate, concurrency, perSkill } = this.#settings().config.agents.get(agent) ?? {};
    const meter = (setting: string, limits?: Partial<Quota>) => ({ key: setting, setting, ...limits });
    const meters = [
      parent === undefined ? callerMeter(owner, quota) : meter(id),
      meter(`agents.${agent}`, { rate, concurrency }),
    ];
    if (skill !== undefined) meters.push(meter(`agents.${agent}.perSkill.${skill}`, perSkill?.[skill]));
    return meters;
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
