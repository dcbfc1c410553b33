/** Finds events in all chains, the latest first. Only an export, which leaves none out, can be verified. */
import { fromIsoTime } from "../../../protocol/encoding.ts";
import { yieldTurn } from "../../../protocol/timers.ts";
import { type Chain, MAX_SEGMENT, parseSegment } from "./chain.ts";
import type { LoggedEvent } from "./event.ts";
import { isFailure } from "./usage.ts";
import { MAX_LATE_MS } from "./usage-query.ts";

const SEARCHED_FIELDS = ["actor", "action", "target", "outcome", "task"] as const;
type SearchedField = (typeof SEARCHED_FIELDS)[number];

/** A field fits if it has the given text, in any case. */
export interface AuditSearch extends Partial<Record<SearchedField, string>> {
  since?: number;
  /** The first moment that doesn't count. */
  until?: number;
  /** For each chain, the `seq` at which to go on. */
  cursor?: number[];
  size: number;
}

export type FoundEvent = LoggedEvent & { chain: number; seq: number };

export async function search(chains: Chain[], query: AuditSearch): Promise<{ events: FoundEvent[]; next?: number[] }> {
  const lanes = await Promise.all(chains.map((chain) => latestIn(chain, query)));
  const events: FoundEvent[] = [];
  while (events.length < query.size) {
    const lane = lanes.reduce((best, one) => ((one[0]?.time ?? "") > (best[0]?.time ?? "") ? one : best));
    const event = lane.shift();
    if (!event) break;
    events.push(event);
  }
  const next = lanes.map(([event]) => event?.seq ?? 0);
  return { events, next: next.some(Boolean) ? next : undefined };
}

/** It finds one more than a page takes, which then says where the next begins. */
async function latestIn({ number: chain, store }: Chain, query: AuditSearch): Promise<FoundEvent[]> {
  const { since = 0, until, cursor, size } = query;
  const atEnd = until === undefined || cursor ? undefined : await store.segmentAt(until + MAX_LATE_MS);
  const found: FoundEvent[] = [];
  let last = cursor?.[chain] ?? (atEnd ?? (await store.head()))?.last ?? 0;
  while (last > 0 && found.length <= size) {
    const segments = (await store.segments(Math.max(1, last - MAX_SEGMENT), MAX_SEGMENT + 1)).reverse();
    const read = segments.filter(({ first }) => first <= last);
    for (const segment of read) {
      const events = parseSegment(segment).map((event, at) => ({ ...event, chain, seq: segment.first + at }));
      found.push(...events.filter((event) => event.seq <= last && fits(event, query)).reverse());
    }
    const oldest = read.at(-1);
    last = oldest && oldest.endedAt >= since ? oldest.first - 1 : 0;
    await yieldTurn();
  }
  return found;
}

function fits(event: LoggedEvent, query: AuditSearch): boolean {
  const { since = 0, until = Infinity } = query;
  const time = fromIsoTime(event.time);
  const has = (field: SearchedField) =>
    textOf(event, field)
      .toLowerCase()
      .includes(query[field]?.toLowerCase() ?? "");
  return since <= time && time < until && SEARCHED_FIELDS.every(has);
}

/** A target is also found by whom and which rule it concerns, and every call that has failed by that word. */
function textOf(event: LoggedEvent, field: SearchedField): string {
  const { target, subject, policy, outcome, code, ms } = event;
  if (field === "target") return [target, subject, policy].join(" ");
  if (field === "outcome") return [outcome, code, ms !== undefined && isFailure(outcome) ? "failed" : ""].join(" ");
  return event[field] ?? "";
}
