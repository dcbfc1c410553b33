import { hasCode, WaybillError } from "../../protocol/errors.ts";
import { PRODUCT } from "../../protocol/product.ts";
import { Tally } from "../telemetry/metrics.ts";
import { exposition, PROMETHEUS_TYPE } from "../telemetry/prometheus.ts";
import { callerOf, type Visit } from "./visit.ts";

const OPEN_PHASES = ["queued", "sent", "polling", "delayed", "waiting", "escalated"] as const;
const HEALTHS = ["up", "starting", "down"];

/** What has been counted, and how things stand now. It answers while the store is away, which is when it matters. */
export async function serveMetrics(visit: Visit): Promise<Response> {
  if (!callerOf(visit).admin) throw new WaybillError("FORBIDDEN", "This needs the key of a caller with admin: true.");
  const { telemetry, roster, store, refusal: findRefusal } = visit.core;
  const [counted, refusal] = await Promise.all([telemetry.counted(), findRefusal()]);
  const tally = new Tally(counted);

  const isWritable = !hasCode(refusal, "STORE_UNAVAILABLE");
  const counting = isWritable ? Promise.all(OPEN_PHASES.map((phase) => store.count({ phase }))) : undefined;
  const counts = await counting?.catch(() => undefined);
  if (counts) for (const [index, phase] of OPEN_PHASES.entries()) tally.add("open_tasks", [phase], counts[index]);
  for (const { name, kind, state } of roster.statuses()) {
    for (const health of HEALTHS)
      tally.add("agents", [telemetry.labelFor(name), kind, health], Number(health === state));
  }
  tally.add("store_up", [], Number(counts !== undefined));
  tally.add("draining", [], Number(hasCode(refusal, "SHUTTING_DOWN")));
  tally.add("build_info", [PRODUCT.version]);
  const headers = { "content-type": PROMETHEUS_TYPE, "cache-control": "no-store" };
  return new Response(exposition(tally.series), { headers });
}
