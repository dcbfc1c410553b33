/** What a process and the ledger of seats tell each other. */
import type { Candidate } from "./slots.ts";

/** How often a process that has tickets reports them all. */
export const RECONCILE_MS = 3000;

/** One stay of a task: a place in line, and then a seat. A task that comes again gets a new ticket. */
export type Reservation = HeldReservation | WaitingReservation;

export interface HeldReservation {
  id: string;
  path: string[];
}

export interface WaitingReservation {
  id: string;
  queue: string;
  rank: number;
  mostWaiting?: number;
  choices: Candidate;
}

export interface SlotReport {
  reservations: Reservation[];
  /** The tickets given up since the last report. Without this, the report is whole, and gives up all that it omits. */
  left?: string[];
}

export interface SlotDecisions {
  granted: HeldReservation[];
  refused: string[];
}

export function isHeld(reservation: Reservation): reservation is HeldReservation {
  return "path" in reservation;
}

export function newReservationId(task: string): string {
  return `${task} ${crypto.randomUUID()}`;
}

export function taskOf({ id }: Reservation): string {
  return id.slice(0, id.lastIndexOf(" "));
}
