import * as z from "zod";
import { membershipFields, OPEN_SETTINGS } from "../../agents/registry/registration.ts";
import { agentFields } from "../../config/agents.ts";
import { acceptanceSchema } from "../admin/drift.ts";
import { orderSchema } from "../admin/escalations.ts";
import { pageSchema } from "../admin/pages.ts";
import { taskDetailSchema, taskListSchema } from "../admin/task-replies.ts";
import { taskQuerySchema } from "../admin/tasks.ts";
import type { Operation, Operations } from "./operation.ts";
import { agent, agentList, drift, escalation, escalationList, fullCard } from "./replies.ts";

const open = Object.entries(agentFields.shape).filter(([key]) => OPEN_SETTINGS.includes(key));
export const registration = z.strictObject({ ...Object.fromEntries(open), ...membershipFields.shape });

const FOR_REGISTRANTS = "A caller with `register` may do this for the agents that it has registered.";

function onAgent(id: string, summary: string, description?: string): Operation {
  return { id, summary, description, replies: { 200: ["The agent.", agent] } };
}

export const adminOperations: Operations = {
  "GET /admin/agents": {
    id: "listAgentStates",
    summary: "Every agent, with its health and load",
    description: FOR_REGISTRANTS,
    replies: { 200: ["The agents.", agentList] },
  },
  "GET /admin/agents/{agent}": onAgent("showAgent", "One agent", FOR_REGISTRANTS),
  "PUT /admin/agents/{agent}": {
    id: "registerAgent",
    summary: "Register an agent, or change its registration",
    description: `It needs \`a2a\` or \`mcp\`. ${FOR_REGISTRANTS}`,
    body: [registration],
    replies: { 200: ["It was registered before.", agent], 201: ["It is new.", agent] },
  },
  "DELETE /admin/agents/{agent}": {
    id: "removeAgent",
    summary: "End a registration",
    description: FOR_REGISTRANTS,
    replies: { 204: ["It is removed."] },
  },
  "GET /admin/agents/{agent}/card": {
    id: "showFullCard",
    summary: "An agent's card with every skill",
    replies: { 200: ["The card, and the skills that the caller's grants cover.", fullCard] },
  },
  "POST /admin/agents/{agent}/renew": onAgent("renewAgent", "Begin a registration's ttl anew", FOR_REGISTRANTS),
  "POST /admin/agents/{agent}/drain": onAgent("drainAgent", "Give an agent no new work", FOR_REGISTRANTS),
  "POST /admin/agents/{agent}/undrain": onAgent("undrainAgent", "Give an agent work again"),
  "PUT /admin/agents/{agent}/members/{member}": onAgent("addMember", "Add an agent to a pool"),
  "DELETE /admin/agents/{agent}/members/{member}": onAgent("removeMember", "Take an agent out of a pool"),
  "GET /admin/drift": {
    id: "listDrift",
    summary: "How agents' skills have changed",
    replies: { 200: ["A report for each agent.", z.object({ agents: z.array(drift) })] },
  },
  "POST /admin/drift/{agent}/accept": {
    id: "acceptDrift",
    summary: "Accept a pinned agent's changes, or those of one skill",
    body: [acceptanceSchema],
    replies: { 200: ["What is left.", drift] },
  },
  "GET /admin/escalations": {
    id: "listEscalations",
    summary: "The tasks that wait for an operator",
    query: pageSchema,
    replies: { 200: ["One page.", escalationList] },
  },
  "POST /admin/escalations/{task}": {
    id: "resolveEscalation",
    summary: "Retry, reroute, answer or fail an escalated task",
    body: [orderSchema],
    replies: { 200: ["The task as it now stands.", escalation] },
  },
  "GET /admin/tasks": {
    id: "listTasks",
    summary: "Everyone's tasks",
    query: taskQuerySchema,
    replies: { 200: ["One page.", taskListSchema] },
  },
  "GET /admin/tasks/{task}": {
    id: "showTask",
    summary: "One task, with the tasks under it and its checked trail",
    replies: { 200: ["The task.", taskDetailSchema] },
  },
};
