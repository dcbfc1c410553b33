import * as z from "zod";
import { partSchema } from "../../../protocol/a2a/model.ts";
import { isoTime } from "../../../protocol/encoding.ts";
import { WaybillError } from "../../../protocol/errors.ts";
import { check, isObject, jsonObject } from "../../../protocol/json.ts";
import type { Caller } from "../../auth/callers/caller.ts";
import { principalOf } from "../../auth/principal.ts";
import type { Config } from "../../config/schema.ts";
import type { Approvals, PendingTask } from "../../dispatch/policies/approvals.ts";
import { requestOf } from "../../dispatch/policies/approvals.ts";
import { taskOfDecision } from "../../tasks/decision.ts";
import { readParams } from "../http/body.ts";
import { pageSchema, pageTokenOf } from "../http/page-token.ts";
import type { RequestContext } from "../http/request-context.ts";
import { callerOf, paramOf } from "../http/request-context.ts";
import { json, NO_STORE } from "../http/respond.ts";
import type { Route } from "../http/route.ts";
import { route } from "../http/route.ts";

export const decisionSchema = z.strictObject({
  decision: z.enum(["approve", "deny"]),
  reason: z.string().max(2000).optional().describe("With deny, the caller is told it."),
});

const approvalReply = z.object({
  id: z.string(),
  task: z.string(),
  caller: z.string(),
  agent: z.string(),
  skill: z.string().optional(),
  arguments: jsonObject.describe("The request's data."),
  parts: z.array(partSchema).describe("All else in the request, such as text and files."),
  context: jsonObject.optional().describe("The brief."),
  policy: z.string(),
  rule: z.object({ when: z.string(), reason: z.string().optional() }).optional().describe("As it is configured now."),
  sha256: z.string().describe("The digest of the payload, to which the decision is bound."),
  repeats: z.string().optional().describe("The task in which the same call was allowed before."),
  since: z.string(),
  expiresAt: z.string(),
});
export const approvalListReply = z.object({ approvals: z.array(approvalReply), nextPageToken: z.string().optional() });
export const decisionReply = decisionSchema.pick({ decision: true }).extend({ id: z.string(), task: z.string() });

export interface ApprovalServices {
  approvals: Approvals;
}

const FOR_APPROVERS = "For an admin, or a caller with a role that a rule has under `by`.";

export const approvalRoutes: Route<ApprovalServices>[] = [
  route.caller.get("/admin/approvals", listApprovals, {
    id: "listApprovals",
    summary: "The calls that wait for approval",
    description: FOR_APPROVERS,
    query: pageSchema,
    replies: { 200: ["One page.", approvalListReply] },
  }),
  route.caller.post("/admin/approvals/:id", decide, {
    id: "decideApproval",
    summary: "Approve or deny a call",
    description: FOR_APPROVERS,
    body: [decisionSchema],
    replies: { 200: ["The decision is stored.", decisionReply] },
    task: ({ id = "" }) => taskOfDecision(id),
  }),
];

async function listApprovals(request: RequestContext<ApprovalServices>): Promise<Response> {
  const { c, services, hold } = request;
  const approver = approverOf(request);
  const { pageSize, pageToken } = check(pageSchema, c.req.query(), "INVALID_PARAMS", "query");
  const { tasks, next } = await services.approvals.list(approver, { limit: pageSize, after: pageToken }, hold);
  return json(
    { approvals: tasks.map((task) => viewOf(task, services.settings().config)), nextPageToken: pageTokenOf(next) },
    200,
    NO_STORE,
  );
}

async function decide(request: RequestContext<ApprovalServices>): Promise<Response> {
  const { approvals } = request.services;
  const approver = approverOf(request);
  const given = await readParams(request, decisionSchema, "decision");
  const task = await approvals.find(approver, paramOf(request, "id"));
  if (task.pending.kind !== "approve") throw new WaybillError("NOT_FOUND", "No call waits for approval under that id.");
  await approvals.decide(approver, task, given);
  return json({ id: task.pending.id, task: task.id, decision: given.decision });
}

/** A token that was given to a client for the tools is no approver's, just as it is no admin's. */
function approverOf(request: RequestContext<ApprovalServices>): Caller {
  const caller = callerOf(request);
  if (request.services.approvals.isApprover(caller) && !caller.isForOneDoor) return caller;
  throw new WaybillError("FORBIDDEN", "This needs an admin, or a role that a rule in policies has under by.");
}

function viewOf(task: PendingTask, { policies }: Config): z.infer<typeof approvalReply> {
  const { id, agent, skill, policy, sha256, repeats } = task.pending;
  const { parts, context } = requestOf(task);
  const data = parts.find((part) => isObject(part.data));
  const rule = policies.find(({ name }) => name === policy);
  return {
    id,
    task: task.id,
    caller: principalOf(task),
    agent,
    skill,
    arguments: isObject(data?.data) ? data.data : {},
    parts: parts.filter((part) => part !== data),
    context,
    policy,
    rule: rule && { when: rule.when, reason: rule.reason },
    sha256,
    repeats,
    since: task.status.timestamp,
    expiresAt: isoTime(task.resumeAt ?? 0),
  };
}
