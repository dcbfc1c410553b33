/** Who works where, and who waits. It knows agents only as the trees that it is shown. */

import type { STRATEGIES } from "../../config/sections/scheduling.ts";
import type { Occupancy, Slots } from "./slots.ts";

/** An agent, or a pool with those of its members that a task may go to. */
export interface Candidate {
  name: string;
  weight: number;
  maxConcurrent?: number;
  strategy?: (typeof STRATEGIES)[number];
  members?: Candidate[];
}

export interface Waiter {
  task: string;
  /** The agent or pool that it waits for. */
  queue: string;
  /** The lower goes first. */
  rank: number;
  /** Claims with the same key have the same choices, so one that finds no seat speaks for the rest. */
  key: string;
  /** It is turned away if this many wait in its queue already. */
  mostWaiting?: number;
  choices(): Candidate;
  onWait(): void;
  onRefused(): void;
  onGranted(path: string[]): void;
}

export class LocalSlots implements Slots {
  /** For each seated task, the pools that it went through, and last its agent. */
  readonly #paths = new Map<string, string[]>();
  readonly #loads = new Map<string, number>();
  /** For smooth weighted round-robin: how far each member of each pool is behind its share. */
  readonly #credits: Map<string, number>;
  readonly #queues = new Map<string, number>();
  readonly #claims = new Map<string, Waiter>();
  /** By rank. */
  #line: Waiter[] = [];

  constructor(credits = new Map<string, number>()) {
    this.#credits = credits;
  }

  async occupancy(names: string[]): Promise<Occupancy[]> {
    return names.map((name) => ({ running: this.#load(name), waiting: this.#waiting(name) }));
  }

  get hasLine(): boolean {
    return this.#line.length > 0;
  }

  has(task: string): boolean {
    return this.#paths.has(task);
  }

  take(task: string, choices: Candidate): string | undefined {
    return this.assign(task, choices)?.at(-1);
  }

  /** Seats a task if there is room, and gives its path. */
  assign(task: string, choices: Candidate): string[] | undefined {
    if (!this.#hasRoom(choices)) return undefined;
    const path = this.#choose(choices);
    this.occupy(task, path);
    return path;
  }

  occupy(task: string, path: string[]): void {
    this.#paths.set(task, path);
    for (const name of path) add(this.#loads, name, 1);
  }

  wait(claim: Waiter): void {
    if (this.#waiting(claim.queue) >= (claim.mostWaiting ?? Infinity)) {
      claim.onRefused();
      return;
    }
    claim.onWait();
    this.#claims.set(claim.task, claim);
    this.#line.splice(this.#line.findLastIndex(({ rank }) => rank <= claim.rank) + 1, 0, claim);
    add(this.#queues, claim.queue, 1);
  }

  leave(task: string): void {
    const claim = this.#claims.get(task);
    if (claim) this.#remove(claim);
    const path = this.#paths.get(task);
    if (!path) return;
    this.#paths.delete(task);
    for (const name of path) add(this.#loads, name, -1);
    this.advance();
  }

  /** Seats those who wait, as far as there is room. */
  advance(): void {
    if (!this.hasLine) return;
    const stuck = new Set<string>();
    for (const claim of this.#line.slice()) {
      const path = stuck.has(claim.key) ? undefined : this.assign(claim.task, claim.choices());
      if (path === undefined) stuck.add(claim.key);
      else {
        this.#remove(claim);
        claim.onGranted(path);
      }
    }
  }

  #load(name: string): number {
    return this.#loads.get(name) ?? 0;
  }

  #waiting(queue: string): number {
    return this.#queues.get(queue) ?? 0;
  }

  #remove(claim: Waiter): void {
    this.#claims.delete(claim.task);
    this.#line.splice(this.#line.indexOf(claim), 1);
    add(this.#queues, claim.queue, -1);
  }

  #hasRoom({ name, maxConcurrent = Infinity, members }: Candidate): boolean {
    return this.#load(name) < maxConcurrent && (members?.some((member) => this.#hasRoom(member)) ?? true);
  }

  #choose({ name, strategy, members }: Candidate): string[] {
    if (!members) return [name];
    const free = members.filter((member) => this.#hasRoom(member));
    const shareOf = (member: Candidate) => this.#load(member.name) / member.weight;
    const least = Math.min(...free.map(shareOf));
    const candidates = strategy === "least-connections" ? free.filter((member) => shareOf(member) === least) : free;

    const weightOf = (member: Candidate) => (strategy === "weighted" ? member.weight : 1);
    const keyOf = (member: Candidate) => `${name}/${member.name}`;
    const creditOf = (member: Candidate) => this.#credits.get(keyOf(member)) ?? 0;
    for (const member of candidates) add(this.#credits, keyOf(member), weightOf(member));
    const chosen = candidates.reduce((best, member) => (creditOf(member) > creditOf(best) ? member : best));
    add(this.#credits, keyOf(chosen), -candidates.reduce((sum, member) => sum + weightOf(member), 0));
    return [name, ...this.#choose(chosen)];
  }
}

function add(counts: Map<string, number>, key: string, amount: number): void {
  const total = (counts.get(key) ?? 0) + amount;
  if (total === 0) counts.delete(key);
  else counts.set(key, total);
}
