/** How the gateway is doing, and what waits for a person. */
import * as z from "zod";
import { STATE } from "../../../protocol/a2a/model.ts";
import { check } from "../../../protocol/json.ts";
import type { AuditLog } from "../../reporting/audit/log.ts";
import type { TaskStore } from "../../tasks/store.ts";
import type { RequestContext } from "../http/request-context.ts";
import { json } from "../http/respond.ts";
import { type Route, route } from "../http/route.ts";

const overviewQuery = z.object({ span: z.enum(["hour", "day", "week"]).default("hour") });

const milliseconds = z.number().optional();
const traffic = z.object({ calls: z.int(), failures: z.int(), median: milliseconds, p95: milliseconds });

export const overviewReply = z.object({
  total: traffic,
  steps: z.array(traffic.extend({ time: z.string() })).describe("The last is still under way."),
  store: z.object({
    bytes: z.int(),
    limit: z.int().optional().describe("limits.storeBytes"),
    freeBytes: z.number().optional(),
    isFull: z.boolean().optional(),
    isDamaged: z.boolean().optional(),
  }),
});

export const waitingReply = z.object({
  approvals: z.int(),
  escalations: z.int(),
  drift: z.int().describe("The agents that have changes withheld."),
  questions: z.int().describe("The tasks that wait for their caller's answer."),
});

export interface OverviewServices {
  auditLog: AuditLog;
  store: Pick<TaskStore, "count" | "health"> & { wholeSize(): Promise<number> };
}

export const overviewRoutes: Route<OverviewServices>[] = [
  route.admin.get("/admin/overview", showOverview, {
    id: "getOverview",
    summary: "Calls, failures and latency over time, and the store's size",
    query: overviewQuery,
    replies: { 200: ["The figures.", overviewReply] },
  }),
  route.admin.get("/admin/waiting", countWaiting, {
    id: "countWaiting",
    summary: "How much waits for a person",
    replies: { 200: ["The counts.", waitingReply] },
  }),
];

async function showOverview({ c, services }: RequestContext<OverviewServices>): Promise<Response> {
  const { auditLog, store, settings } = services;
  const { span } = check(overviewQuery, c.req.query(), "INVALID_PARAMS", "query");
  const [series, bytes] = await Promise.all([auditLog.traffic(span), store.wholeSize()]);
  const size = { bytes: Math.round(bytes), limit: settings().config.limits.storeBytes, ...store.health() };
  return json({ ...series, store: size } satisfies z.infer<typeof overviewReply>);
}

async function countWaiting({ services: { store, directory } }: RequestContext<OverviewServices>): Promise<Response> {
  const [approvals, escalations, questions, reports] = await Promise.all([
    store.count({ phase: "escalated", state: STATE.authRequired }),
    store.count({ phase: "escalated", state: STATE.working }),
    store.count({ parent: null, state: STATE.inputRequired }),
    directory.drift(),
  ]);
  const drift = reports.filter(({ pending }) => pending.length > 0).length;
  return json({ approvals, escalations, drift, questions } satisfies z.infer<typeof waitingReply>);
}
