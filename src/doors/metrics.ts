import { hasCode, WaybillError } from "../../protocol/errors.ts";
import { PRODUCT } from "../../protocol/product.ts";
import { Tally } from "../reporting/telemetry/metrics.ts";
import { exposition, PROMETHEUS_TYPE } from "../reporting/telemetry/prometheus.ts";
import { callerOf, type RequestContext } from "./http/request-context.ts";

const OPEN_PHASES = ["queued", "sent", "polling", "delayed", "waiting", "escalated"] as const;
const HEALTHS = ["up", "starting", "down"];

/** What has been counted, and how things stand now. It answers while the store is away, which is when it matters. */
export async function serveMetrics(request: RequestContext): Promise<Response> {
  if (!callerOf(request).admin) throw new WaybillError("FORBIDDEN", "This needs the key of a caller with admin: true.");
  const { telemetry, directory, store, refusal: findRefusal } = request.core;
  const [counted, refusal] = await Promise.all([telemetry.counted(), findRefusal()]);
  const tally = new Tally(counted);

  const census = hasCode(refusal, "STORE_UNAVAILABLE") ? undefined : await store.census().catch(() => undefined);
  if (census) for (const phase of OPEN_PHASES) tally.add("open_tasks", [phase], 0);
  for (const { phase, total } of census ?? []) tally.add("open_tasks", [phase], total);
  for (const { name, kind, state } of directory.statuses()) {
    for (const health of HEALTHS)
      tally.add("agents", [telemetry.labelFor(name), kind, health], Number(health === state));
  }
  tally.add("store_up", [], Number(census !== undefined));
  tally.add("draining", [], Number(hasCode(refusal, "SHUTTING_DOWN")));
  tally.add("build_info", [PRODUCT.version]);
  const headers = { "content-type": PROMETHEUS_TYPE, "cache-control": "no-store" };
  return new Response(exposition(tally.series), { headers });
}
