import type { Signer } from "../../../cards/signature.ts";
import { CHECKPOINT_TYPE, type CheckpointClaims, hashOf, NO_HASH } from "../../../protocol/audit/format.ts";
import { fromIsoTime, sha256, toBase64Url } from "../../../protocol/encoding.ts";
import { attempt } from "../../../protocol/errors.ts";
import { yieldTurn } from "../../../protocol/timers.ts";
import type { LoggedEvent } from "./event.ts";
import { lostEvents } from "./recorder.ts";
import type { AuditStore, Head, Segment, WaitingRow } from "./store.ts";
import { trafficOf } from "./traffic.ts";
import { hourlyUsageOf } from "./usage.ts";

/** Sealing this many holds up calls for a few milliseconds. */
export const MAX_SEGMENT = 500;

export interface ChainOptions {
  number: number;
  store: AuditStore;
  keyring: { signer: Signer };
  gatewayId: string;
}

export type ChainedEvent = LoggedEvent & {
  chain: number;
  seq: number;
  previous: string;
  hash: string;
  checkpoint?: string;
};

/** One hash chain. Any process that has the keys may seal it, since the store lets only one extend each head. */
export class Chain {
  readonly number: number;
  readonly store: AuditStore;
  readonly #options: ChainOptions;
  #sealing = Promise.resolve();

  constructor(options: ChainOptions) {
    this.#options = options;
    this.number = options.number;
    this.store = options.store;
  }

  /** Resolves once every event that was stored before the call is chained, and summed. */
  seal(): Promise<void> {
    const sealing = this.#sealing.then(() => this.#sealAll());
    this.#sealing = sealing.catch(() => {});
    return sealing;
  }

  /** A segment's events, with the fields that chain them. */
  async eventsIn(segment: Segment): Promise<ChainedEvent[]> {
    const events = await this.#link(parseSegment(segment), segment);
    const last = events.at(-1);
    if (last) last.checkpoint = segment.checkpoint;
    return events;
  }

  async #sealAll(): Promise<void> {
    for (;;) {
      const { head, rows } = await this.store.waiting(MAX_SEGMENT);
      if (rows.length === 0) return;
      const events = rows.map(eventIn).sort((a, b) => (a.time < b.time ? -1 : a.time > b.time ? 1 : 0));
      const segment = await this.#segmentOf(events, head);
      const hasWon = await this.store.seal({ segment, rows, sums: hourlyUsageOf(events), traffic: trafficOf(events) });
      if (hasWon && rows.length < MAX_SEGMENT) return;
      await yieldTurn();
    }
  }

  async #segmentOf(events: LoggedEvent[], head: Head | undefined): Promise<Segment> {
    const { number: chain, keyring, gatewayId: gateway } = this.#options;
    const [first, previous] = [(head?.last ?? 0) + 1, head?.hash ?? NO_HASH];
    const body = JSON.stringify(events);
    const { seq: last = 0, hash = "", time = "" } = (await this.#link(events, { first, previous })).at(-1) ?? {};
    const claims: CheckpointClaims = { v: 1, gateway, iat: Math.floor(Date.now() / 1000), chain, first, last, hash };
    const checkpoint = await signed(claims, CHECKPOINT_TYPE, keyring.signer);
    return { first, last, previous, hash, endedAt: Math.max(head?.endedAt ?? 0, fromIsoTime(time)), checkpoint, body };
  }

  /** Adds to the events themselves, since a copy of each would cost as much as its hash. */
  async #link(events: LoggedEvent[], start: Pick<Segment, "first" | "previous">): Promise<ChainedEvent[]> {
    const { number: chain } = this.#options;
    const chained: ChainedEvent[] = [];
    let { previous } = start;
    for (const event of events) {
      const linked = Object.assign(event, { chain, seq: start.first + chained.length, previous });
      previous = await hashOf(linked, sha256);
      chained.push(Object.assign(linked, { hash: previous }));
    }
    return chained;
  }
}

/** A damaged segment has no events, so that an export has a gap there and goes on. */
export function parseSegment({ body }: Segment): LoggedEvent[] {
  return attempt(() => JSON.parse(body).filter(isEvent)) ?? [];
}

/** A damaged row must not hold up all that come after it. */
function eventIn({ body }: WaitingRow): LoggedEvent {
  const event: unknown = attempt(() => JSON.parse(body));
  return isEvent(event) && !Number.isNaN(fromIsoTime(event.time)) ? event : lostEvents("STORE_DAMAGED", 1);
}

function isEvent(value: unknown): value is LoggedEvent {
  const { time, actor, target, outcome } = Object(value);
  return [time, actor, target, outcome].every((field) => typeof field === "string");
}

export async function signed(claims: object, typ: string, signer: Signer): Promise<string> {
  const header = { alg: signer.alg, typ, kid: signer.kid };
  const input = [header, claims].map((part) => toBase64Url(JSON.stringify(part))).join(".");
  return `${input}.${await signer.sign(input)}`;
}
