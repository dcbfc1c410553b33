import type { RequestContext } from "./http/request-context.ts";
import { json } from "./http/respond.ts";
import type { Route } from "./http/route.ts";
import { publicPage } from "./http/route.ts";
import type { MetricsServices } from "./metrics.ts";
import { serveMetrics } from "./metrics.ts";
import { probeReply } from "./openapi/replies.ts";

export interface ProbeServices extends MetricsServices {
  /** Whether every agent has been tried once. */
  isReady(): boolean;
}

/** What a platform asks of a running gateway. */
export const probeRoutes: Route<ProbeServices>[] = [
  {
    method: "GET",
    path: "/healthz",
    access: "optional",
    serve: () => json({ status: "ok" }),
    doc: publicPage("checkHealth", "Whether the process answers", probeReply),
  },
  {
    method: "GET",
    path: "/readyz",
    access: "optional",
    serve: serveReadiness,
    doc: {
      ...publicPage("checkReadiness", "Whether it takes work"),
      replies: {
        200: ["It does.", probeReply],
        503: ["It is starting or draining, or its store is down.", probeReply],
      },
    },
  },
  {
    method: "GET",
    path: "/metrics",
    access: "admin",
    serve: serveMetrics,
    doc: {
      ...publicPage("getMetrics", "Metrics in Prometheus's text format, for an admin", "text/plain"),
      isPublic: false,
    },
  },
];

async function serveReadiness({ services }: RequestContext<ProbeServices>): Promise<Response> {
  const refusal = await services.engine.refusal();
  if (refusal) return json({ status: refusal.code === "SHUTTING_DOWN" ? "draining" : "store-unavailable" }, 503);
  return services.isReady() ? json({ status: "ready" }) : json({ status: "starting" }, 503);
}
