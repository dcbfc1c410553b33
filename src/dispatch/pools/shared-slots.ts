import { messageOf } from "../../../protocol/errors.ts";
import { type Candidate, LocalSlots, type Waiter } from "./local-slots.ts";
import {
  newReservationId,
  RECONCILE_MS,
  type Reservation,
  type SlotDecisions,
  type SlotReport,
  type WaitingReservation,
} from "./reservations.ts";
import type { Occupancy, Slots } from "./slots.ts";

interface Pending {
  claim: Waiter;
  ticket: WaitingReservation;
  /** Whether it has been told to wait, after which it can't be refused. */
  isInLine: boolean;
}

/** The seats of one process among several. It gives those that nobody counts itself, and gets the others from a ledger. */
export abstract class SharedSlots implements Slots {
  readonly #warn: (message: string) => void;
  /** Every seat that our tasks have, whoever gave it. */
  readonly #slots = new LocalSlots();
  /** By task. */
  readonly #tickets = new Map<string, Reservation>();
  /** By ticket. */
  readonly #waiters = new Map<string, Pending>();
  /** By ticket, what the ledger has yet to hear. Nothing stands for one that was given up. */
  readonly #changes = new Map<string, Reservation | undefined>();
  #owes: "changes" | "all" | undefined = "all";
  #isOpen = false;
  #isReporting = false;
  #reconcile: ReturnType<typeof setTimeout> | undefined;

  constructor(warn: (message: string) => void) {
    this.#warn = warn;
  }

  abstract occupancy(names: string[]): Promise<Occupancy[]>;

  /** Whether the ledger counts the tasks of an agent or a pool. */
  protected abstract isCounted(name: string): boolean;

  /** Gives nothing if the ledger did not read the report, and wants a whole one. */
  protected abstract send(report: SlotReport): Promise<SlotDecisions | undefined>;

  get hasLine(): boolean {
    return this.#waiters.size > 0;
  }

  has(task: string): boolean {
    return this.#slots.has(task);
  }

  take(task: string, choices: Candidate): string | undefined {
    return this.#needsLedger(choices) ? undefined : this.#slots.take(task, choices);
  }

  occupy(task: string, path: string[]): void {
    this.#slots.occupy(task, path);
    if (path.some((name) => this.isCounted(name))) this.#hold(task, { id: newReservationId(task), path });
  }

  wait(claim: Waiter): void {
    const { task, queue, rank, mostWaiting } = claim;
    const ticket = { id: newReservationId(task), queue, rank, mostWaiting, choices: claim.choices() };
    this.#waiters.set(ticket.id, { claim, ticket, isInLine: false });
    this.#hold(task, ticket);
  }

  leave(task: string): void {
    this.#slots.leave(task);
    const ticket = this.#tickets.get(task);
    if (!ticket) return;
    this.#tickets.delete(task);
    this.#waiters.delete(ticket.id);
    this.#changes.set(ticket.id, undefined);
    this.report(this.#tickets.size > 0 ? "changes" : "all");
  }

  advance(): void {
    const byKey = new Map<string, Candidate>();
    for (const { claim, ticket } of this.#waiters.values()) {
      const choices = byKey.get(claim.key) ?? claim.choices();
      byKey.set(claim.key, choices);
      if (JSON.stringify(choices) === JSON.stringify(ticket.choices)) continue;
      ticket.choices = choices;
      this.#hold(claim.task, ticket);
    }
  }

  /** This process's share of `occupancy`. */
  async count(names: string[]): Promise<Occupancy[]> {
    const lines = this.#lines();
    const seated = await this.#slots.occupancy(names);
    return names.map((name, at) => ({ running: seated[at]?.running ?? 0, waiting: lines.get(name) ?? 0 }));
  }

  /** An earlier report would give up the seats of tasks that are still at their agents. */
  open(): void {
    this.#isOpen = true;
    this.report("all");
  }

  close(): void {
    this.#isOpen = false;
    clearTimeout(this.#reconcile);
  }

  /** One report is under way at a time, and the next takes along all that happened meanwhile. */
  report(what: "changes" | "all" = "changes"): void {
    if (this.#owes !== "all") this.#owes = what;
    if (this.#isOpen && !this.#isReporting) void this.#keepReporting();
  }

  #needsLedger({ name, members }: Candidate): boolean {
    return this.isCounted(name) || (members?.some((member) => this.#needsLedger(member)) ?? false);
  }

  #hold(task: string, ticket: Reservation): void {
    this.#tickets.set(task, ticket);
    this.#changes.set(ticket.id, ticket);
    this.report();
  }

  async #keepReporting(): Promise<void> {
    this.#isReporting = true;
    try {
      while (this.#isOpen && this.#owes) await this.#exchange();
    } catch (error) {
      this.#warn(`Tasks wait for their seats until the next report: ${messageOf(error)}`);
      this.#owes = "all";
      this.#lineUpAlone();
    }
    this.#isReporting = false;
    this.#keepReconciling();
  }

  async #exchange(): Promise<void> {
    const changes = [...this.#changes];
    const isWhole = this.#owes === "all";
    const tickets = isWhole ? [...this.#tickets.values()] : changes.flatMap(([, ticket]) => ticket ?? []);
    const left = isWhole ? undefined : changes.flatMap(([id, ticket]) => (ticket ? [] : id));
    this.#changes.clear();
    this.#owes = undefined;
    this.#keepReconciling();
    const news = await this.send({ tickets, left });
    if (news) this.#hear(news, tickets);
    else this.#owes = "all";
  }

  #hear({ seated, refused }: SlotDecisions, reported: Reservation[]): void {
    for (const ticket of seated) {
      const claim = this.#waiters.get(ticket.id)?.claim;
      // A task that has left meanwhile gives the seat up in the next report.
      if (!claim) continue;
      this.#waiters.delete(ticket.id);
      this.#tickets.set(claim.task, ticket);
      this.#slots.occupy(claim.task, ticket.path);
      claim.onGranted(ticket.path);
    }
    for (const id of refused) this.#waiters.get(id)?.claim.onRefused();
    for (const { id } of reported) this.#lineUp(this.#waiters.get(id));
  }

  /** While the ledger is away, a queue is bounded by our own share of it. */
  #lineUpAlone(): void {
    const lines = this.#lines();
    for (const waiter of this.#waiters.values()) {
      if (waiter.isInLine) continue;
      const { queue, mostWaiting = Infinity } = waiter.ticket;
      const waiting = lines.get(queue) ?? 0;
      if (waiting >= mostWaiting) waiter.claim.onRefused();
      else {
        lines.set(queue, waiting + 1);
        this.#lineUp(waiter);
      }
    }
  }

  #lineUp(waiter: Pending | undefined): void {
    if (!waiter || waiter.isInLine) return;
    waiter.isInLine = true;
    waiter.ticket.mostWaiting = undefined;
    waiter.claim.onWait();
  }

  #lines(): Map<string, number> {
    const lines = new Map<string, number>();
    for (const { ticket, isInLine } of this.#waiters.values()) {
      if (isInLine) lines.set(ticket.queue, (lines.get(ticket.queue) ?? 0) + 1);
    }
    return lines;
  }

  #keepReconciling(): void {
    if (!this.#isOpen || (this.#tickets.size === 0 && !this.#owes)) return;
    this.#reconcile ??= setTimeout(() => {
      this.#reconcile = undefined;
      this.report("all");
    }, RECONCILE_MS);
  }
}
