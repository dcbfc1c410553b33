import * as z from "zod";
import { partSchema } from "../../../protocol/a2a/model.ts";
import { check } from "../../../protocol/json.ts";
import { type TaskRecord, targetOf } from "../../tasks/task.ts";
import { readJson } from "../http/body.ts";
import { pageTokenOf } from "../http/page-token.ts";
import { callerOf, type RequestContext } from "../http/request-context.ts";
import { json } from "../http/respond.ts";
import { pageSchema } from "./pages.ts";

export const orderSchema = z.discriminatedUnion("action", [
  z.strictObject({ action: z.enum(["retry", "fail"]) }),
  z.strictObject({ action: z.literal("reroute"), to: z.string().min(1) }),
  z.strictObject({ action: z.literal("answer"), parts: z.array(partSchema).min(1) }),
]);

export async function listEscalations({ c, core }: RequestContext): Promise<Response> {
  const { pageSize, pageToken } = check(pageSchema, c.req.query(), "INVALID_PARAMS", "query");
  const { tasks, total, next } = await core.escalations.list({ limit: pageSize, after: pageToken });
  return json({ escalations: tasks.map(viewOf), total, nextPageToken: pageTokenOf(next) });
}

export async function resolveEscalation(request: RequestContext): Promise<Response> {
  const order = check(orderSchema, await readJson(request), "INVALID_PARAMS", "order");
  return json(
    viewOf(await request.core.escalations.resolve(callerOf(request), request.c.req.param("task") ?? "", order)),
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
