import type { BrokerRange } from "../../../src/kinds/inbox/broker.ts";
import type { InboxOutbox, Item, LongPoll, Receipt, Unpublished } from "../../../src/kinds/inbox/store.ts";
import type { Query, Statement } from "../driver.ts";
import { ANY_SKILL, creation } from "./rows.ts";

const PUBLISHED = "agent = ? AND state = 'offered' AND sent_to IS NOT NULL";
const FORGET = `UPDATE inbox_items SET sent_to = NULL WHERE ${PUBLISHED} AND sent_to = ?`;

/** How the outbox reaches its inbox's tables. */
export interface InboxTables {
  query: Query;
  /** Returns false if a guard failed. */
  write(statements: Statement[]): Promise<boolean>;
  /** Calls `look` again whenever an item is offered. */
  untilOffered<T>(look: () => Promise<T | undefined>, poll: LongPoll): Promise<T | undefined>;
}

/** Each offered item records its handle's position at the broker. The items without one are the outbox. */
export class SqlOutbox implements InboxOutbox {
  readonly #tables: InboxTables;
  readonly #agent: string;

  constructor(agent: string, tables: InboxTables) {
    this.#tables = tables;
    this.#agent = agent;
  }

  async acquireLock(relay: string, length: number): Promise<boolean> {
    const now = Date.now();
    const [turn] = await this.#tables.query<{ relay: string | null; relay_until: number }>(
      "SELECT relay, relay_until FROM inboxes WHERE agent = ?",
      this.#agent,
    );
    if (turn?.relay === relay && turn.relay_until - now > length / 2) return true;
    if (turn && turn.relay !== relay && turn.relay_until > now) return false;
    const sql = "UPDATE inboxes SET relay = ?, relay_until = ? WHERE agent = ? AND (relay = ? OR relay_until <= ?)";
    const params = [relay, now + length, this.#agent, relay, now];
    return this.#tables.write([creation(this.#agent), { sql, params, guard: true }]);
  }

  async releaseLock(relay: string): Promise<void> {
    const sql = "UPDATE inboxes SET relay = NULL, relay_until = 0 WHERE agent = ? AND relay = ?";
    await this.#tables.write([{ sql, params: [this.#agent, relay] }]);
  }

  async unpublished(limit: number, poll: LongPoll): Promise<Unpublished> {
    const look = async () => {
      const rows = await this.#tables.query<OutboxRow>(
        `SELECT id, skill, delivered, changed, body, (SELECT size FROM inboxes WHERE agent = ?) AS size FROM inbox_items
          WHERE agent = ? AND state = 'offered' AND sent_to IS NULL AND deadline > ? ORDER BY place, number LIMIT ?`,
        this.#agent,
        this.#agent,
        Date.now(),
        limit,
      );
      const items = rows.map(({ id, skill, delivered, changed, body }) => ({
        id,
        skill: skill === ANY_SKILL ? undefined : skill,
        delivery: delivered + 1,
        change: changed,
        payload: body,
      }));
      return rows[0] && { items, size: rows[0].size };
    };
    return (await this.#tables.untilOffered(look, poll)) ?? { items: [], size: 0 };
  }

  record(relay: string, receipts: Receipt[]): Promise<boolean> {
    const firsts = new Map<string, number>();
    for (const { partition, position } of receipts) {
      firsts.set(partition, Math.min(position, firsts.get(partition) ?? position));
    }
    return this.#tables.write([
      this.#fence(relay),
      ...[...firsts].map((first) => ({ sql: `${FORGET} AND sent_position >= ?`, params: [this.#agent, ...first] })),
      ...receipts.map(({ id, change, partition, position }) => ({
        sql: "UPDATE inbox_items SET sent_to = ?, sent_position = ? WHERE id = ? AND changed = ?",
        params: [partition, position, id, change],
      })),
    ]);
  }

  async reconcile(relay: string, spans: BrokerRange[]): Promise<boolean> {
    const believed = await this.#tables.query<{ sent_to: string; low: number; high: number }>(
      `SELECT sent_to, MIN(sent_position) AS low, MAX(sent_position) AS high FROM inbox_items WHERE ${PUBLISHED} GROUP BY sent_to`,
      this.#agent,
    );
    const losses = believed.flatMap(({ sent_to, low, high }) => {
      const { start = 0, end = 0 } = spans.find(({ partition }) => partition === sent_to) ?? {};
      if (start <= low && high < end) return [];
      return {
        sql: `${FORGET} AND (sent_position < ? OR sent_position >= ?)`,
        params: [this.#agent, sent_to, start, end],
      };
    });
    return losses.length > 0 && this.#tables.write([this.#fence(relay), ...losses]);
  }

  /** Fails the batch of a relay that has lost its turn. Like every writer, it takes the inbox's row first. */
  #fence(relay: string): Statement {
    const sql = "UPDATE inboxes SET relay = relay WHERE agent = ? AND relay = ?";
    return { sql, params: [this.#agent, relay], guard: true };
  }
}

interface OutboxRow {
  id: string;
  skill: string;
  delivered: number;
  changed: number;
  body: Item["payload"];
  size: number;
}
