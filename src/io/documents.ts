/** The port for documents that several nodes change. Only a store that nodes share has it. */
import type { Shelf } from "../tasks/store.ts";
import type { Phase } from "../tasks/task.ts";

export interface Shelves {
  shelf<T>(kind: string): Shelf<T>;
}

/** A document on a shelf whose kind begins with this has `until` as its first field, and is deleted after that time. */
export const BRIEF = "brief/";

export interface Ledgers {
  /**
   * Stores all that `work` wrote, unless another revision of the same ledger came first: then `work` runs again. So
   * it must act on nothing but the shelves, and there it does not see its own writes.
   */
  revise<T>(ledger: string, work: (shelves: Shelves) => Promise<T>): Promise<T>;
  /** For each ledger, a text that differs after every revision. */
  revisions(ledgers: string[]): Promise<Map<string, string>>;
  /** Of those tasks that are stored. */
  phases(tasks: string[]): Promise<Map<string, Phase>>;
  /** How many tasks are with each agent, by the name that they were routed to. */
  atWork(): Promise<{ target: string; agent: string; count: number }[]>;
  /** Deletes the brief documents whose time is over. */
  sweep(now: number): Promise<void>;
}

/** `Ledgers.revise` on any store. Where one process has the store, nobody can come first. */
export function revise<T>(
  store: Shelves & { ledgers?: Ledgers },
  ledger: string,
  work: (shelves: Shelves) => Promise<T>,
): Promise<T> {
  return store.ledgers ? store.ledgers.revise(ledger, work) : work(store);
}
