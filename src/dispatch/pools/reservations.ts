/** What a process and the ledger of seats tell each other. */
import type { Choice } from "./local-slots.ts";

/** How often a process that has tickets reports them all. */
export const RECONCILE_MS = 3000;

/** One stay of a task: a place in line, and then a seat. A task that comes again gets a new ticket. */
export type Ticket = SeatedTicket | WaitingTicket;

export interface SeatedTicket {
  id: string;
  path: string[];
}

export interface WaitingTicket {
  id: string;
  queue: string;
  rank: number;
  mostWaiting?: number;
  choices: Choice;
}

export interface Report {
  tickets: Ticket[];
  /** The tickets given up since the last report. Without this, the report is whole, and gives up all that it omits. */
  left?: string[];
}

export interface News {
  seated: SeatedTicket[];
  refused: string[];
}

export function newTicketId(task: string): string {
  return `${task} ${crypto.randomUUID()}`;
}

export function taskOf({ id }: Ticket): string {
  return id.slice(0, id.lastIndexOf(" "));
}
