import { LocalSlots } from "./local-slots.ts";
import {
  type HeldReservation,
  type Reservation,
  type SlotDecisions,
  type SlotReport,
  taskOf,
  type WaitingReservation,
} from "./reservations.ts";

export interface PlanEntry {
  node: string;
  ticket: Reservation;
}

/** The tickets of all nodes, as one report changes them. A stay that changes is replaced. */
export class SlotPlan {
  /** By ticket. */
  readonly stays: Map<string, PlanEntry>;

  constructor(stored: ReadonlyMap<string, PlanEntry>) {
    this.stays = new Map(stored);
  }

  /** Takes in a node's report, and gives the tickets of it that may still be turned away. */
  read(node: string, { tickets, left }: SlotReport): WaitingReservation[] {
    const kept = new Set(tickets.map(({ id }) => id));
    const omitted = () => [...this.stays].flatMap(([id, stay]) => (stay.node === node && !kept.has(id) ? id : []));
    for (const id of left ?? omitted()) this.stays.delete(id);

    const newcomers: WaitingReservation[] = [];
    for (const ticket of tickets) {
      const known = this.stays.get(ticket.id)?.ticket;
      const current = "path" in ticket ? ticket : admitted(ticket);
      if (!known && !("path" in ticket) && ticket.mostWaiting !== undefined) newcomers.push(ticket);
      else if (!known || !("path" in known || JSON.stringify(known) === JSON.stringify(current))) {
        this.stays.set(ticket.id, { node, ticket: current });
      }
    }
    return newcomers;
  }

  /** Passes a dead node's seat to whoever has taken over its task. Only the old path has the pools in between. */
  bequeath({ id, path }: HeldReservation): void {
    const task = taskOf({ id, path });
    const heir = [...this.stays.values()].find(({ ticket }) => ticket.id !== id && taskOf(ticket) === task);
    if (!heir) return;
    this.stays.delete(id);
    const { node, ticket } = heir;
    if ("path" in ticket && ticket.path.at(-1) === path.at(-1)) {
      this.stays.set(ticket.id, { node, ticket: { id: ticket.id, path } });
    }
  }

  /** Seats those who wait, and then one node's newcomers. Gives that node's news, and the nodes that got a seat. */
  assign(
    node: string,
    newcomers: WaitingReservation[],
    credits: Map<string, number>,
  ): { news: SlotDecisions; lucky: Set<string> } {
    const slots = new LocalSlots(credits);
    const lucky = new Set<string>();
    const refused: string[] = [];
    const give = (to: string, ticket: HeldReservation) => {
      this.stays.set(ticket.id, { node: to, ticket });
      lucky.add(to);
    };
    const lineUp = (owner: string, ticket: WaitingReservation) => {
      const { id, choices, ...place } = ticket;
      slots.wait({
        ...place,
        task: id,
        key: JSON.stringify(choices),
        choices: () => choices,
        onWait: () => this.stays.has(id) || this.stays.set(id, { node: owner, ticket: admitted(ticket) }),
        onRefused: () => refused.push(id),
        onGranted: (path) => give(owner, { id, path }),
      });
    };

    // In the order of the line, so that each joins at its end.
    const rankOf = ({ ticket }: PlanEntry) => ("rank" in ticket ? ticket.rank : 0);
    for (const { node: owner, ticket } of [...this.stays.values()].sort((a, b) => rankOf(a) - rankOf(b))) {
      if ("path" in ticket) slots.occupy(ticket.id, ticket.path);
      else lineUp(owner, ticket);
    }
    slots.advance();
    for (const ticket of newcomers) {
      const path = slots.assign(ticket.id, ticket.choices);
      if (path) give(node, { id: ticket.id, path });
      else lineUp(node, ticket);
    }
    const own = [...this.stays.values()].filter((stay) => stay.node === node);
    return { news: { seated: own.flatMap(({ ticket }) => ("path" in ticket ? ticket : [])), refused }, lucky };
  }
}

function admitted(ticket: WaitingReservation): WaitingReservation {
  return { ...ticket, mostWaiting: undefined };
}
