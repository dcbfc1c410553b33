import { RECONCILE_MS, type SlotDecisions, type SlotReport } from "../../../src/dispatch/pools/reservations.ts";
import { type PlanEntry, SlotPlan } from "../../../src/dispatch/pools/slot-plan.ts";
import { shardName, stubOf } from "../objects.ts";
import type { ObjectNamespace, ObjectStorage } from "../runtime.ts";

/** The name of the object. It is stored, so it can never change. */
export const SLOTS = "seats";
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
  decisions?: SlotDecisions;
}

/** What the ledger asks of a shard. */
export interface Reporter {
  /** Starts the shard if need be, and has it report. */
  reportSlots(): Promise<void>;
}

interface ShardContact {
  turn: string;
  /** When the shard last reported, or was asked to. */
  contactAt: number;
}

/**
 * The object that gives the tasks of all shards their slots at agents with a `maxConcurrent`. A slot is given in the
 * reply to a shard's report. Only a report frees it, never time, since a silent shard may still have work at an agent.
 */
export class SlotLedger {
  readonly #sql: ObjectStorage["sql"];
  readonly #namespace: ObjectNamespace;
  readonly #credits = new Map<string, number>();
  readonly #contacts = new Map<string, ShardContact>();
  #entries = new Map<string, PlanEntry>();

  constructor({ sql }: ObjectStorage, namespace: ObjectNamespace) {
    this.#sql = sql;
    this.#namespace = namespace;
    sql.exec("CREATE TABLE IF NOT EXISTS tickets (id TEXT PRIMARY KEY, shard INTEGER NOT NULL, ticket TEXT NOT NULL)");
    const rows = sql.exec("SELECT id, shard, ticket FROM tickets ORDER BY rowid").toArray();
    for (const { id, shard, ticket } of rows as { id: string; shard: number; ticket: string }[]) {
      this.#entries.set(id, { node: String(shard), ticket: JSON.parse(ticket) });
    }
  }

  report({ shard, turn, ...report }: ShardReport): LedgerReply {
    const node = String(shard);
    const contact = this.#contact(node);
    if (turn !== contact.turn) return { turn: contact.turn };
    const plan = new SlotPlan(this.#entries);
    const { decisions, grantees } = plan.assign(node, plan.read(node, report), this.#credits);
    this.#store(plan);
    for (const grantee of grantees) this.#contact(grantee).contactAt = 0;
    contact.turn = crypto.randomUUID();
    contact.contactAt = Date.now();
    this.#askForReports();
    return { turn: contact.turn, decisions };
  }

  /** The runtime holds back every reply until these writes are durable. */
  #store({ entries, changes: { removed, written } }: SlotPlan): void {
    for (const id of removed) this.#sql.exec("DELETE FROM tickets WHERE id = ?", id);
    for (const { node, ticket } of written) {
      this.#sql.exec(
        "INSERT OR REPLACE INTO tickets VALUES (?, ?, ?)",
        ticket.id,
        Number(node),
        JSON.stringify(ticket),
      );
    }
    this.#entries = entries;
  }

  /** Asks for a report from shards that got a slot or are silent. Waiting shards keep reporting, so no alarm is set. */
  #askForReports(): void {
    const now = Date.now();
    for (const { node } of this.#entries.values()) {
      const contact = this.#contact(node);
      if (now - contact.contactAt < SILENCE_MS) continue;
      contact.contactAt = now;
      // If this call is lost, the shard's next report or our next call makes up for it.
      stubOf<Reporter>(this.#namespace, shardName(Number(node)))
        .reportSlots()
        .catch(() => {});
    }
  }

  #contact(node: string): ShardContact {
    const contact = this.#contacts.get(node) ?? { turn: crypto.randomUUID(), contactAt: 0 };
    this.#contacts.set(node, contact);
    return contact;
  }
}
