import { hasCode } from "../../protocol/errors.ts";
import { PRODUCT } from "../../protocol/product.ts";
import { MetricCounts } from "../reporting/telemetry/metrics.ts";
import { exposition, PROMETHEUS_TYPE } from "../reporting/telemetry/prometheus.ts";
import type { Telemetry } from "../reporting/telemetry/telemetry.ts";
import type { Engine } from "../tasks/engine/engine.ts";
import type { TaskStore } from "../tasks/store.ts";
import type { RequestContext } from "./http/request-context.ts";
import { json, NO_STORE } from "./http/respond.ts";
import { publicPage, type Route, route } from "./http/route.ts";
import { probeReply } from "./openapi/schemas.ts";

const OPEN_PHASES = ["queued", "sent", "polling", "delayed", "waiting", "escalated"] as const;
const AGENT_STATES = ["up", "starting", "degraded", "down"];

export interface ProbeServices {
  telemetry: Telemetry;
  store: TaskStore;
  engine: Pick<Engine, "refusal">;
  /** Whether every agent has been tried once. */
  isReady(): boolean;
}

/** Health checks and metrics. */
export const probeRoutes: Route<ProbeServices>[] = [
  route.optional.get("/healthz", serveHealth, publicPage("checkHealth", "Whether the process answers", probeReply)),
  route.optional.get("/readyz", serveReadiness, {
    ...publicPage("checkReadiness", "Whether it takes work"),
    replies: {
      200: ["It does.", probeReply],
      503: ["It is starting or draining, or its store is down.", probeReply],
    },
  }),
  route.admin.get("/metrics", serveMetrics, {
    id: "getMetrics",
    summary: "Metrics in Prometheus's text format, for an admin",
    replies: { 200: ["Metrics in Prometheus's text format, for an admin.", "text/plain"] },
  }),
];

function serveHealth(): Response {
  return json({ status: "ok" });
}

async function serveReadiness({ services }: RequestContext<ProbeServices>): Promise<Response> {
  const refusal = await services.engine.refusal();
  // Anyone may ask, so it says no more than this. A damaged store serves the rest of its tasks, and stays in rotation.
  const store = services.store.health()?.isDamaged ? "damaged" : undefined;
  if (refusal) return json({ status: refusal.code === "SHUTTING_DOWN" ? "draining" : "store-unavailable", store }, 503);
  return services.isReady() ? json({ status: "ready", store }) : json({ status: "starting", store }, 503);
}

/** Serves the counters and the current gauges. It works while the store is down, which is when it matters most. */
async function serveMetrics(request: RequestContext<ProbeServices>): Promise<Response> {
  const { telemetry, directory, store, engine } = request.services;
  const [counted, refusal] = await Promise.all([telemetry.counted(), engine.refusal()]);
  const tally = new MetricCounts(counted);

  const counts = hasCode(refusal, "STORE_UNAVAILABLE") ? undefined : await store.countByPhase().catch(() => undefined);
  if (counts) for (const phase of OPEN_PHASES) tally.add("open_tasks", [phase], 0);
  for (const { phase, total } of counts ?? []) tally.add("open_tasks", [phase], total);
  for (const { name, kind, state } of directory.statuses()) {
    for (const health of AGENT_STATES)
      tally.add("agents", [telemetry.labelFor(name), kind, health], Number(health === state));
    if (directory.config(name).inbox?.transport && state !== "starting")
      tally.add("broker_up", [telemetry.labelFor(name)], Number(state !== "degraded"));
  }
  const health = store.health();
  tally.add("store_up", [], Number(counts !== undefined));
  const bytes = counts || health ? await store.size().catch(() => undefined) : undefined;
  if (bytes !== undefined) tally.add("store_bytes", [], bytes);
  if (health) {
    tally.add("store_free_bytes", [], health.freeBytes);
    tally.add("store_damaged", [], Number(health.isDamaged));
  }
  tally.add("draining", [], Number(hasCode(refusal, "SHUTTING_DOWN")));
  tally.add("build_info", [PRODUCT.version]);
  const headers = { "content-type": PROMETHEUS_TYPE, ...NO_STORE };
  return new Response(exposition(tally.series), { headers });
}
