import type { Strategy } from "../../config/kinds/pool.ts";

/** An agent, or a pool with those of its members that a task may go to. */
export interface Candidate {
  name: string;
  weight: number;
  maxConcurrent?: number;
  strategy?: Strategy;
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

export interface Occupancy {
  running: number;
  waiting: number;
}

/** Where pools keep their seats. `Seats` keeps them in this process; a platform with several may share them. */
export interface Slots {
  /** Whether one of our own tasks waits. */
  readonly hasWaiters: boolean;
  has(task: string): boolean;
  /** Seats a task if it can at once, and gives its agent. */
  take(task: string, choices: Candidate): string | undefined;
  /** Seats a task that is at work already, room or not. */
  occupy(task: string, path: string[]): void;
  /** For a task that `take` did not seat. Its claim hears what becomes of it, now or later. */
  wait(waiter: Waiter): void;
  /** Frees a task's seat, or its place in line. */
  leave(task: string): void;
  /** Looks at the choices of those who wait again. */
  advance(): void;
  /** For each agent or pool, in the order given. */
  occupancy(names: string[]): Promise<Occupancy[]>;
  /** Called once the tasks of an earlier process have their seats back. */
  open?(): void;
  /** Called before this process lets go of its tasks, whose agents work on. */
  close?(): void;
}
