/** Usage between any two times: whole hours from their sums, and the parts of an hour at either end from the events. */
import { fromIsoTime } from "../../../protocol/encoding.ts";
import { yieldTurn } from "../../../protocol/timers.ts";
import { periodAt } from "../../config/sections/money.ts";
import { MAX_SEGMENT, parseSegment } from "./chain.ts";
import type { AuditStore } from "./store.ts";
import { type Dimension, fieldsOf, hourlyUsageOf, type UsageTotal, UsageTotals } from "./usage.ts";

/** An event may be chained after later ones, as when its commit was slow or its node's clock is behind. */
export const MAX_LATE_MS = 60_000;

export interface UsageQuery {
  by: Dimension[];
  since?: number;
  /** The first moment that doesn't count. */
  until?: number;
}

export async function usageIn(stores: AuditStore[], query: UsageQuery): Promise<UsageTotal[]> {
  const totals = new UsageTotals(query.by);
  await Promise.all(stores.map((store) => addChain(totals, store, query)));
  return totals.rows;
}

async function addChain(totals: UsageTotals, store: AuditStore, query: UsageQuery): Promise<void> {
  const head = await store.head();
  if (!head) return;
  const keptFrom = query.since === undefined && query.until === undefined ? 0 : await keptSince(store);
  const exact = (time: number) => {
    const { start, end } = periodAt("hour", time);
    return time > head.endedAt && time > start ? end : start < keptFrom ? start : time;
  };
  const since = exact(query.since ?? 0);
  const until = query.until === undefined ? Number.MAX_SAFE_INTEGER : exact(query.until);
  if (since >= until) return;

  const firstHour = Math.min(periodAt("hour", since - 1).end, until);
  const lastHour = query.until === undefined ? until : Math.max(periodAt("hour", until).start, firstHour);
  totals.add(await store.usage({ by: fieldsOf(query.by), since: firstHour, until: lastHour }));
  await addEvents(totals, store, { since, until: firstHour });
  await addEvents(totals, store, { since: lastHour, until });
}

/** The time from which no event has expired. */
async function keptSince(store: AuditStore): Promise<number> {
  const oldest = await store.segmentAt(0);
  if (!oldest) return Infinity;
  return oldest.first === 1 ? -Infinity : fromIsoTime(parseSegment(oldest)[0]?.time ?? "") || oldest.endedAt;
}

async function addEvents(totals: UsageTotals, store: AuditStore, { since, until }: { since: number; until: number }) {
  let seq = since < until ? (await store.segmentAt(since))?.first : undefined;
  while (seq !== undefined) {
    const segments = await store.segments(seq, 2 * MAX_SEGMENT);
    const events = segments.flatMap(parseSegment);
    const times = events.map(({ time }) => fromIsoTime(time));
    totals.add(hourlyUsageOf(events.filter((_, at) => since <= Number(times[at]) && Number(times[at]) < until)));
    const last = segments.at(-1);
    seq = last && times.some((time) => time < until + MAX_LATE_MS) ? last.last + 1 : undefined;
    await yieldTurn();
  }
}
