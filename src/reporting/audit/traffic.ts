/** Calls, failures and latency over time. Latency is kept in bands, so that its percentiles can be summed over nodes. */
import { fromIsoTime, isoTime } from "../../../protocol/encoding.ts";
import type { LoggedEvent } from "./event.ts";
import type { AuditStore, TrafficRow } from "./store.ts";
import { isFailure } from "./usage.ts";

const MINUTE_MS = 60_000;
/** Each band is this much slower than the one before. */
const BAND_RATIO = Math.SQRT2;

/** How a span is divided, in minutes. */
export const SPANS = {
  hour: { step: 1, steps: 60 },
  day: { step: 60, steps: 24 },
  week: { step: 360, steps: 28 },
};
export const TRAFFIC_KEPT_MS = SPANS.week.step * SPANS.week.steps * MINUTE_MS;

export interface Traffic {
  calls: number;
  failures: number;
  /** In milliseconds, and missing without calls. Each is the mean of the band in which that rank falls. */
  median?: number;
  p95?: number;
}

export interface TrafficSeries {
  total: Traffic;
  /** The last is still under way. */
  steps: (Traffic & { time: string })[];
}

export function trafficOf(events: LoggedEvent[]): TrafficRow[] {
  const rows = new Map<string, TrafficRow>();
  for (const { time, outcome, ms } of events) {
    if (ms === undefined) continue;
    const start = Math.floor(fromIsoTime(time) / MINUTE_MS) * MINUTE_MS;
    const band = Math.floor(Math.log(1 + ms) / Math.log(BAND_RATIO));
    const row = rows.get(`${start} ${band}`) ?? { start, band, calls: 0, failures: 0, ms: 0 };
    rows.set(`${start} ${band}`, row);
    row.calls++;
    row.failures += Number(isFailure(outcome));
    row.ms += Math.round(ms);
  }
  return [...rows.values()];
}

export async function trafficIn(stores: AuditStore[], span: keyof typeof SPANS): Promise<TrafficSeries> {
  const step = SPANS[span].step * MINUTE_MS;
  const since = (Math.floor(Date.now() / step) + 1 - SPANS[span].steps) * step;
  const rows = (await Promise.all(stores.map((store) => store.traffic({ since, step })))).flat();
  const steps = Array.from({ length: SPANS[span].steps }, (_, at) => since + at * step).map((time) => ({
    time: isoTime(time),
    ...sumOf(rows.filter(({ start }) => start === time)),
  }));
  return { total: sumOf(rows), steps };
}

function sumOf(rows: TrafficRow[]): Traffic {
  const sum = (some: TrafficRow[], figure: "calls" | "failures" | "ms") =>
    some.reduce((total, row) => total + row[figure], 0);
  const calls = sum(rows, "calls");
  const percentile = (share: number) => {
    let faster = 0;
    const { band } =
      rows
        .toSorted((a, b) => a.band - b.band)
        .find((row) => {
          faster += row.calls;
          return faster >= share * calls;
        }) ?? {};
    const within = rows.filter((row) => row.band === band);
    return calls > 0 ? Math.round(sum(within, "ms") / sum(within, "calls")) : undefined;
  };
  return { calls, failures: sum(rows, "failures"), median: percentile(0.5), p95: percentile(0.95) };
}
