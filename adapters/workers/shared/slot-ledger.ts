import { LocalSlots } from "../../../src/dispatch/pools/local-slots.ts";
import {
  RECONCILE_MS,
  type Reservation,
  type SlotDecisions,
  type SlotReport,
  type WaitingReservation,
} from "../../../src/dispatch/pools/reservations.ts";
import { shardName, stubOf } from "../objects.ts";
import type { ObjectNamespace, ObjectStorage } from "../runtime.ts";

export const SEATS = "seats";
/** A shard that has missed two reports may be gone, and have no stored task to bring it back. */
const SILENCE_MS = 3 * RECONCILE_MS;

export interface ShardReport extends SlotReport {
  shard: number;
  /** From the last reply. It keeps a report that comes late from undoing a newer one. */
  turn: string | undefined;
}

export interface LedgerReply {
  turn: string;
  /** Missing if the report was out of turn, and so was not read. */
  news?: SlotDecisions;
}

/** What the ledger asks of a shard. */
export interface Reporter {
  /** Starts the shard if need be, and has it report. */
  reportSlots(): Promise<void>;
}

interface ShardAccount {
  shard: number;
  tickets: Map<string, Reservation>;
  turn: string;
  /** What the shard has yet to hear. */
  news: SlotDecisions;
  /** When it last reported, or was asked to. */
  contactAt: number;
}

/**
 * The object that seats the tasks of all shards at agents with a `maxConcurrent`. A seat is given in the reply to a
 * shard's report, and is freed by a report alone, never by time: a shard that is silent may still have work at an agent.
 */
export class SlotLedger {
  readonly #sql: ObjectStorage["sql"];
  readonly #namespace: ObjectNamespace;
  readonly #slots = new LocalSlots();
  readonly #accounts = new Map<number, ShardAccount>();

  constructor({ sql }: ObjectStorage, namespace: ObjectNamespace) {
    this.#sql = sql;
    this.#namespace = namespace;
    sql.exec("CREATE TABLE IF NOT EXISTS tickets (id TEXT PRIMARY KEY, shard INTEGER NOT NULL, ticket TEXT NOT NULL)");
    const rows = sql.exec("SELECT shard, ticket FROM tickets ORDER BY rowid").toArray();
    for (const row of rows as { shard: number; ticket: string }[]) {
      const [account, ticket]: [ShardAccount, Reservation] = [this.#account(row.shard), JSON.parse(row.ticket)];
      account.tickets.set(ticket.id, ticket);
      this.#enter(account, ticket);
    }
  }

  report({ shard, turn, tickets, left }: ShardReport): LedgerReply {
    const account = this.#account(shard);
    if (turn !== account.turn) return { turn: account.turn };

    // Those at work and those acknowledged come in before any seat is freed, so that a restart costs them nothing.
    const newcomers: WaitingReservation[] = [];
    for (const ticket of tickets) {
      if ("path" in ticket || ticket.mostWaiting === undefined || account.tickets.has(ticket.id)) {
        this.#reconcile(account, ticket);
      } else newcomers.push(ticket);
    }
    const kept = new Set(tickets.map(({ id }) => id));
    for (const id of left ?? [...account.tickets.keys()].filter((id) => !kept.has(id))) this.#strike(account, id);
    this.#slots.advance();
    for (const ticket of newcomers) this.#admit(account, ticket);

    const { news } = account;
    account.news = { seated: [], refused: [] };
    account.turn = crypto.randomUUID();
    account.contactAt = Date.now();
    this.#callShards();
    return { turn: account.turn, news };
  }

  #reconcile(account: ShardAccount, ticket: Reservation): void {
    const known = account.tickets.get(ticket.id);
    if (known && "path" in known) {
      // The reply that gave this seat may have been lost.
      if (!("path" in ticket)) account.news.seated.push(known);
      return;
    }
    const current = "path" in ticket ? ticket : { ...ticket, mostWaiting: undefined };
    if (JSON.stringify(known) === JSON.stringify(current)) return;
    this.#slots.leave(ticket.id);
    this.#write(account, current);
    this.#enter(account, current);
  }

  #admit(account: ShardAccount, ticket: WaitingReservation): void {
    const path = this.#slots.assign(ticket.id, ticket.choices);
    if (path) this.#give(account, ticket.id, path);
    else this.#enter(account, ticket);
  }

  #enter(account: ShardAccount, ticket: Reservation): void {
    if ("path" in ticket) {
      this.#slots.occupy(ticket.id, ticket.path);
      return;
    }
    const { id, choices, ...place } = ticket;
    this.#slots.wait({
      ...place,
      task: id,
      key: JSON.stringify(choices),
      choices: () => choices,
      onWait: () => account.tickets.has(id) || this.#write(account, { ...ticket, mostWaiting: undefined }),
      onRefused: () => account.news.refused.push(id),
      onGranted: (path) => this.#give(account, id, path),
    });
  }

  #give(account: ShardAccount, id: string, path: string[]): void {
    this.#write(account, { id, path });
    account.news.seated.push({ id, path });
    account.contactAt = 0;
  }

  /** The runtime holds back every reply until this is durable. */
  #write({ shard, tickets }: ShardAccount, ticket: Reservation): void {
    tickets.set(ticket.id, ticket);
    this.#sql.exec("INSERT OR REPLACE INTO tickets VALUES (?, ?, ?)", ticket.id, shard, JSON.stringify(ticket));
  }

  #strike({ tickets }: ShardAccount, id: string): void {
    if (!tickets.delete(id)) return;
    this.#sql.exec("DELETE FROM tickets WHERE id = ?", id);
    this.#slots.leave(id);
  }

  /** Asks for a report from those that have been given a seat, or are silent. Whoever waits reports, so this needs no alarm. */
  #callShards(): void {
    const now = Date.now();
    for (const account of this.#accounts.values()) {
      if (account.tickets.size === 0 || now - account.contactAt < SILENCE_MS) continue;
      account.contactAt = now;
      // If this is lost, the shard's next report or our next call makes up for it.
      stubOf<Reporter>(this.#namespace, shardName(account.shard))
        .reportSlots()
        .catch(() => {});
    }
  }

  #account(shard: number): ShardAccount {
    const account = this.#accounts.get(shard) ?? {
      shard,
      tickets: new Map(),
      turn: crypto.randomUUID(),
      news: { seated: [], refused: [] },
      contactAt: 0,
    };
    this.#accounts.set(shard, account);
    return account;
  }
}
