import type { Config } from "../../config/schema.ts";
import type { Shelves } from "../../io/documents.ts";
import type { Log } from "../../io/log.ts";
import type { Commons } from "../../io/sync.ts";
import type { Settings } from "../../settings.ts";
import { type SlotDecisions, type SlotReport, taskOf } from "./reservations.ts";
import { SharedSlots } from "./shared-slots.ts";
import { type PlanEntry, SlotPlan } from "./slot-plan.ts";
import type { Occupancy } from "./slots.ts";

const SEATS = "seat";

export interface ClusterSlotsOptions {
  settings(): Settings;
  commons: Commons;
  store: Shelves;
  log: Log;
}

/** One node's seats. The ledger is a shelf, and whichever node reports seats the tasks of all. */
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
    const { cluster } = this.#options.commons;
    this.#unsubscribe = [
      cluster.onHint(topicOf(cluster.node), () => this.hasLine && this.report()),
      cluster.onBeat(({ gone, hadLapsed }) => (hadLapsed || (gone.length > 0 && this.hasLine)) && this.report("all")),
    ];
    super.open();
  }

  override close(): void {
    for (const unsubscribe of this.#unsubscribe) unsubscribe();
    super.close();
  }

  /** The ledger never hears of seats without a limit, so the stored tasks count too. */
  async occupancy(names: string[]): Promise<Occupancy[]> {
    const { commons, store } = this.#options;
    const [atWork, stays] = await Promise.all([commons.ledgers.atWork(), store.shelf<PlanEntry>(SEATS).all()]);
    const plan = new SlotPlan(stays);
    await this.#strikeStale(plan);
    const tickets = [...plan.stays.values()].map(({ ticket }) => ticket);
    return names.map((name) => {
      const stored = atWork.filter(({ target, agent }) => target === name || agent === name);
      const seated = tickets.filter((ticket) => "path" in ticket && ticket.path.includes(name));
      const running = stored.reduce((sum, { count }) => sum + count, 0);
      const waiting = tickets.filter((ticket) => "queue" in ticket && ticket.queue === name).length;
      return { running: Math.max(running, seated.length), waiting };
    });
  }

  protected isCounted(name: string): boolean {
    const { config } = this.#options.settings();
    const counted = this.#counted.get(config) ?? countedIn(config);
    this.#counted.set(config, counted);
    return counted.has(name);
  }

  protected async send(report: SlotReport): Promise<SlotDecisions> {
    const { cluster, ledgers } = this.#options.commons;
    const { news, lucky, credits } = await ledgers.revise(SEATS, async (shelves) => {
      const shelf = shelves.shelf<PlanEntry>(SEATS);
      const before = await shelf.all();
      const plan = new SlotPlan(before);
      const newcomers = plan.read(cluster.node, report);
      await this.#strikeStale(plan);
      const credits = new Map(this.#credits);
      const outcome = plan.assign(cluster.node, newcomers, credits);
      for (const id of before.keys()) if (!plan.stays.has(id)) await shelf.delete(id);
      for (const [id, stay] of plan.stays) if (stay !== before.get(id)) await shelf.put(id, stay);
      return { ...outcome, credits };
    });
    this.#credits = credits;
    for (const node of lucky) if (node !== cluster.node) cluster.hint(topicOf(node));
    return news;
  }

  /** An ended task's seat is free before its node says so. A dead node's is not, while the agent has the work. */
  async #strikeStale(plan: SlotPlan): Promise<void> {
    const { cluster, ledgers } = this.#options.commons;
    const theirs = [...plan.stays.values()].filter(({ node }) => node !== cluster.node);
    const phases = await ledgers.phases(theirs.flatMap(({ ticket }) => ("path" in ticket ? taskOf(ticket) : [])));
    const dead = new Set(theirs.map(({ node }) => node));
    for (const node of dead) if (await cluster.isAlive(node)) dead.delete(node);
    for (const { node, ticket } of theirs) {
      const phase = phases.get(taskOf(ticket));
      const isWithAgent = "path" in ticket && (phase === "sent" || phase === "polling");
      if (phase === "ended" || (dead.has(node) && !isWithAgent)) plan.stays.delete(ticket.id);
      else if (dead.has(node) && "path" in ticket) plan.bequeath(ticket);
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
  return `seats/${node}`;
}
