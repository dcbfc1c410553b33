import { hasCode } from "../../protocol/errors.ts";
import { PRODUCT } from "../../protocol/product.ts";
import { Tally } from "../reporting/telemetry/metrics.ts";
import { exposition, PROMETHEUS_TYPE } from "../reporting/telemetry/prometheus.ts";
import type { Telemetry } from "../reporting/telemetry/telemetry.ts";
import type { Engine } from "../tasks/engine/engine.ts";
import type { TaskStore } from "../tasks/store.ts";
import type { RequestContext } from "./http/request-context.ts";

const OPEN_PHASES = ["queued", "sent", "polling", "delayed", "waiting", "escalated"] as const;
const HEALTHS = ["up", "starting", "down"];

export interface MetricsServices {
  telemetry: Telemetry;
  store: TaskStore;
  engine: Pick<Engine, "refusal">;
}

/** What has been counted, and how things stand now. It answers while the store is away, which is when it matters. */
export async function serveMetrics(request: RequestContext<MetricsServices>): Promise<Response> {
  const { telemetry, directory, store, engine } = request.services;
  const [counted, refusal] = await Promise.all([telemetry.counted(), engine.refusal()]);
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
