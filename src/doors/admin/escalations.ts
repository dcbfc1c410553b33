import * as z from "zod";
import { partSchema } from "../../../protocol/a2a/model.ts";
import { check } from "../../../protocol/json.ts";
import type { Escalations } from "../../dispatch/escalations.ts";
import { outputSchemaOf } from "../../dispatch/handoff/payload.ts";
import { type TaskRecord, targetOf } from "../../tasks/task.ts";
import { readParams } from "../http/body.ts";
import { pageSchema, pageTokenOf } from "../http/page-token.ts";
import type { RequestServices } from "../http/request-context.ts";
import { callerOf, paramOf, type RequestContext } from "../http/request-context.ts";
import { json } from "../http/respond.ts";
import { type Route, route } from "../http/route.ts";
import { escalationList, escalationReply } from "../openapi/schemas.ts";

const since = z
  .string()
  .optional()
  .describe("The escalation's own. If the task has failed anew, the order is refused.");

const resolutionSchema = z.discriminatedUnion("action", [
  z.strictObject({ action: z.enum(["retry", "fail"]), since }),
  z.strictObject({ action: z.literal("reroute"), to: z.string().min(1), since }),
  z.strictObject({ action: z.literal("answer"), parts: z.array(partSchema).min(1), since }),
]);

export interface EscalationServices {
  escalations: Escalations;
}

export const escalationRoutes: Route<EscalationServices>[] = [
  route.admin.get("/admin/escalations", listEscalations, {
    id: "listEscalations",
    summary: "The tasks that wait for an operator",
    query: pageSchema,
    replies: { 200: ["One page.", escalationList] },
  }),
  route.admin.post("/admin/escalations/:task", resolveEscalation, {
    id: "resolveEscalation",
    summary: "Retry, reroute, answer or fail an escalated task",
    body: [resolutionSchema],
    replies: { 200: ["The task as it now stands.", escalationReply] },
    task: (params) => params.task,
  }),
];

async function listEscalations({ c, services, hold }: RequestContext<EscalationServices>): Promise<Response> {
  const { pageSize, pageToken } = check(pageSchema, c.req.query(), "INVALID_PARAMS", "query");
  const { tasks, total, next } = await services.escalations.list({ limit: pageSize, after: pageToken }, hold);
  return json({ escalations: tasks.map((task) => viewOf(task, services)), total, nextPageToken: pageTokenOf(next) });
}

async function resolveEscalation(request: RequestContext<EscalationServices>): Promise<Response> {
  const resolution = await readParams(request, resolutionSchema, "order");
  const task = await request.services.escalations.resolve(callerOf(request), paramOf(request, "task"), resolution);
  return json(viewOf(task, request.services));
}

function viewOf(task: TaskRecord, { directory }: RequestServices): z.infer<typeof escalationReply> {
  const { id, owner, status, escalation, turns } = task;
  const { agent, skill } = targetOf(task);
  return {
    taskId: id,
    owner,
    agent,
    skill,
    state: status.state,
    since: status.timestamp,
    failure: escalation && { code: escalation.code, message: escalation.message, fate: escalation.fate },
    parts: turns.at(-1)?.content.parts,
    outputSchema: outputSchemaOf(task, directory),
  };
}
