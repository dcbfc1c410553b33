import type { Config } from "../../config/schema.ts";
import { collection, type Documents } from "../../io/documents.ts";
import type { Log } from "../../io/log.ts";
import type { Settings } from "../../settings.ts";
import type { TaskCluster } from "../../tasks/cluster/shared-tasks.ts";
import { isHeld, type SlotDecisions, type SlotReport, taskOf } from "./reservations.ts";
import { SharedSlots } from "./shared-slots.ts";
import { type PlanEntry, SlotPlan } from "./slot-plan.ts";
import type { Occupancy } from "./slots.ts";

const SLOTS = collection<PlanEntry>("seat");

export interface ClusterSlotsOptions {
  settings(): Settings;
  cluster: TaskCluster;
  documents: Documents;
  log: Log;
}

/** One node's slots. The ledger is a collection, and whichever node reports assigns slots to the tasks of all. */
export class ClusterSlots extends SharedSlots {
  readonly #options: ClusterSlotsOptions;
  readonly #counted = new WeakMap<Config, Set<string>>();
  #credits = new Map<string, number>();
  #unsubscribe: (() => void)[] = [];

  constructor(options: ClusterSlotsOptions) {
    super((message) => options.log("warn", message));
    this.#options = options;
  }

  override open(): void {
    const { cluster } = this.#options;
    this.#unsubscribe = [
      cluster.onHint(topicOf(cluster.node), () => this.hasWaiters && this.report()),
      cluster.onBeat(
        ({ gone, hadLapsed }) => (hadLapsed || (gone.length > 0 && this.hasWaiters)) && this.report("all"),
      ),
    ];
    super.open();
  }

  override close(): void {
    for (const unsubscribe of this.#unsubscribe) unsubscribe();
    super.close();
  }

  /** The ledger has no slots of agents without a limit, so the stored tasks are counted too. */
  async occupancy(names: string[]): Promise<Occupancy[]> {
    const { cluster, documents } = this.#options;
    const [atWork, entries] = await Promise.all([cluster.tasks.atWork(), documents.all(SLOTS)]);
    const plan = new SlotPlan(entries);
    await this.#removeStale(plan);
    const reservations = [...plan.entries.values()].map(({ ticket }) => ticket);
    return names.map((name) => {
      const stored = atWork.filter(({ target, agent }) => target === name || agent === name);
      const granted = reservations.filter((one) => isHeld(one) && one.path.includes(name));
      const running = stored.reduce((sum, { count }) => sum + count, 0);
      const waiting = reservations.filter((one) => !isHeld(one) && one.queue === name).length;
      return { running: Math.max(running, granted.length), waiting };
    });
  }

  protected isCounted(name: string): boolean {
    const { config } = this.#options.settings();
    const counted = this.#counted.get(config) ?? countedIn(config);
    this.#counted.set(config, counted);
    return counted.has(name);
  }

  protected async send(report: SlotReport): Promise<SlotDecisions> {
    const { cluster, documents } = this.#options;
    const { decisions, grantees, credits } = await documents.transact(SLOTS, async (records) => {
      const plan = new SlotPlan(await records.all(SLOTS));
      const newcomers = plan.read(cluster.node, report);
      await this.#removeStale(plan);
      const credits = new Map(this.#credits);
      const outcome = plan.assign(cluster.node, newcomers, credits);
      const { removed, written } = plan.changes;
      for (const id of removed) records.delete(SLOTS, id);
      for (const entry of written) records.put(SLOTS, entry.ticket.id, entry);
      return { ...outcome, credits };
    });
    this.#credits = credits;
    for (const node of grantees) if (node !== cluster.node) cluster.hint(topicOf(node));
    return decisions;
  }

  /** Frees the slots of ended tasks, and those of a dead node unless the agent still has the work. */
  async #removeStale(plan: SlotPlan): Promise<void> {
    const { cluster } = this.#options;
    const theirs = [...plan.entries.values()].filter(({ node }) => node !== cluster.node);
    const phases = await cluster.tasks.phases(theirs.flatMap(({ ticket }) => (isHeld(ticket) ? taskOf(ticket) : [])));
    const dead = new Set(theirs.map(({ node }) => node));
    for (const node of dead) if (await cluster.isAlive(node)) dead.delete(node);
    for (const { node, ticket } of theirs) {
      const phase = phases.get(taskOf(ticket));
      const isWithAgent = isHeld(ticket) && (phase === "sent" || phase === "polling");
      if (phase === "ended" || (dead.has(node) && !isWithAgent)) plan.entries.delete(ticket.id);
      else if (dead.has(node) && isHeld(ticket)) plan.transfer(ticket);
    }
  }
}

/** The names whose load decides something: those with a limit, and the members that least-connections compares. */
function countedIn({ agents }: Config): Set<string> {
  return new Set(
    [...agents].flatMap(([name, { maxConcurrent, strategy, pool = [] }]) => [
      ...(maxConcurrent === undefined ? [] : [name]),
      ...(strategy === "least-connections" ? pool : []),
    ]),
  );
}

function topicOf(node: string): string {
  return `slots/${node}`;
}
