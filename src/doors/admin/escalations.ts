import * as z from "zod";
import { partSchema } from "../../../protocol/a2a/model.ts";
import { check } from "../../../protocol/json.ts";
import type { Escalations } from "../../dispatch/escalations.ts";
import { type TaskRecord, targetOf } from "../../tasks/task.ts";
import { readJson } from "../http/body.ts";
import { pageTokenOf } from "../http/page-token.ts";
import { callerOf, type RequestContext } from "../http/request-context.ts";
import { json } from "../http/respond.ts";
import type { Route } from "../http/route.ts";
import { escalationList, escalationReply } from "../openapi/replies.ts";
import { pageSchema } from "./pages.ts";

const resolutionSchema = z.discriminatedUnion("action", [
  z.strictObject({ action: z.enum(["retry", "fail"]) }),
  z.strictObject({ action: z.literal("reroute"), to: z.string().min(1) }),
  z.strictObject({ action: z.literal("answer"), parts: z.array(partSchema).min(1) }),
]);

export interface EscalationServices {
  escalations: Escalations;
}

export const escalationRoutes: Route<EscalationServices>[] = [
  {
    method: "GET",
    path: "/admin/escalations",
    access: "admin",
    serve: listEscalations,
    doc: {
      id: "listEscalations",
      summary: "The tasks that wait for an operator",
      query: pageSchema,
      replies: { 200: ["One page.", escalationList] },
    },
  },
  {
    method: "POST",
    path: "/admin/escalations/:task",
    access: "admin",
    serve: resolveEscalation,
    task: (params) => params.task,
    doc: {
      id: "resolveEscalation",
      summary: "Retry, reroute, answer or fail an escalated task",
      body: [resolutionSchema],
      replies: { 200: ["The task as it now stands.", escalationReply] },
    },
  },
];

async function listEscalations({ c, services }: RequestContext<EscalationServices>): Promise<Response> {
  const { pageSize, pageToken } = check(pageSchema, c.req.query(), "INVALID_PARAMS", "query");
  const { tasks, total, next } = await services.escalations.list({ limit: pageSize, after: pageToken });
  return json({ escalations: tasks.map(viewOf), total, nextPageToken: pageTokenOf(next) });
}

async function resolveEscalation(request: RequestContext<EscalationServices>): Promise<Response> {
  const resolution = check(resolutionSchema, await readJson(request), "INVALID_PARAMS", "order");
  return json(
    viewOf(
      await request.services.escalations.resolve(callerOf(request), request.c.req.param("task") ?? "", resolution),
    ),
  );
}

function viewOf(task: TaskRecord) {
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
  };
}
