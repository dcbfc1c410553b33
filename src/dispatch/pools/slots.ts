import type { Candidate, Waiter } from "./local-slots.ts";

export interface Occupancy {
  running: number;
  waiting: number;
}

/** Where pools keep their seats. `Seats` keeps them in this process; a platform with several may share them. */
export interface Slots {
  /** Whether one of our own tasks waits. */
  readonly hasLine: boolean;
  has(task: string): boolean;
  /** Seats a task if it can at once, and gives its agent. */
  take(task: string, choices: Candidate): string | undefined;
  /** Seats a task that is at work already, room or not. */
  occupy(task: string, path: string[]): void;
  /** For a task that `take` did not seat. Its claim hears what becomes of it, now or later. */
  wait(claim: Waiter): void;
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
