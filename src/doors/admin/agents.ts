import type { AgentStatus } from "../../agents/directory.ts";
import { readRegistration, registrationBody } from "../../agents/registry/registration.ts";
import type { Registry } from "../../agents/registry/registry.ts";
import type { Pools } from "../../dispatch/pools/pools.ts";
import { readJson } from "../http/body.ts";
import { callerOf, noSuchAgent, type RequestContext } from "../http/request-context.ts";
import { json } from "../http/respond.ts";
import type { Operation, Route } from "../http/route.ts";
import { agentList, agentReply, fullCard } from "../openapi/replies.ts";
import { showCard } from "./card.ts";

export interface AgentAdminServices {
  registry: Registry;
  pools: Pools;
  gatewayId: string;
}

type AgentsRequest = RequestContext<AgentAdminServices>;

const FOR_REGISTRANTS = "A caller with `register` may do this for the agents that it has registered.";

export const agentAdminRoutes: Route<AgentAdminServices>[] = [
  {
    method: "GET",
    path: "/admin/agents",
    access: "registrant",
    serve: listAgents,
    doc: {
      id: "listAgentStates",
      summary: "Every agent, with its health and load",
      description: FOR_REGISTRANTS,
      replies: { 200: ["The agents.", agentList] },
    },
  },
  {
    method: "GET",
    path: "/admin/agents/:agent",
    access: "registrant",
    serve: showAgent,
    doc: onAgent("showAgent", "One agent", FOR_REGISTRANTS),
  },
  {
    method: "PUT",
    path: "/admin/agents/:agent",
    access: "registrant",
    serve: putAgent,
    changesSettings: true,
    doc: {
      id: "registerAgent",
      summary: "Register an agent, or change its registration",
      description: `It needs \`a2a\` or \`mcp\`. ${FOR_REGISTRANTS}`,
      body: [registrationBody],
      replies: { 200: ["It was registered before.", agentReply], 201: ["It is new.", agentReply] },
    },
  },
  {
    method: "DELETE",
    path: "/admin/agents/:agent",
    access: "registrant",
    serve: removeAgent,
    changesSettings: true,
    doc: {
      id: "removeAgent",
      summary: "End a registration",
      description: FOR_REGISTRANTS,
      replies: { 204: ["It is removed."] },
    },
  },
  {
    method: "GET",
    path: "/admin/agents/:agent/card",
    access: "admin",
    serve: showCard,
    doc: {
      id: "showFullCard",
      summary: "An agent's card with every skill",
      replies: { 200: ["The card, and the skills that the caller's grants cover.", fullCard] },
    },
  },
  {
    method: "POST",
    path: "/admin/agents/:agent/renew",
    access: "registrant",
    serve: renewAgent,
    changesSettings: true,
    doc: onAgent("renewAgent", "Begin a registration's ttl anew", FOR_REGISTRANTS),
  },
  {
    method: "POST",
    path: "/admin/agents/:agent/drain",
    access: "registrant",
    serve: (request) => drainAgent(request, { draining: true }),
    changesSettings: true,
    doc: onAgent("drainAgent", "Give an agent no new work", FOR_REGISTRANTS),
  },
  {
    method: "POST",
    path: "/admin/agents/:agent/undrain",
    access: "admin",
    serve: (request) => drainAgent(request, { draining: false }),
    changesSettings: true,
    doc: onAgent("undrainAgent", "Give an agent work again"),
  },
  {
    method: "PUT",
    path: "/admin/agents/:agent/members/:member",
    access: "admin",
    serve: (request) => setMember(request, { isMember: true }),
    changesSettings: true,
    doc: onAgent("addMember", "Add an agent to a pool"),
  },
  {
    method: "DELETE",
    path: "/admin/agents/:agent/members/:member",
    access: "admin",
    serve: (request) => setMember(request, { isMember: false }),
    changesSettings: true,
    doc: onAgent("removeMember", "Take an agent out of a pool"),
  },
];

function onAgent(id: string, summary: string, description?: string): Operation {
  return { id, summary, description, replies: { 200: ["The agent.", agentReply] } };
}

async function listAgents(request: AgentsRequest): Promise<Response> {
  const problem = callerOf(request).admin ? request.services.registry.reloadProblem : undefined;
  return json({ agents: await withUsage(request.services, visibleAgents(request)), reloadProblem: problem });
}

async function showAgent(request: AgentsRequest, status = 200): Promise<Response> {
  const named = visibleAgents(request).filter(({ name }) => name === nameOf(request));
  const [agent] = await withUsage(request.services, named);
  if (!agent) throw noSuchAgent(nameOf(request));
  return json(agent, status);
}

async function putAgent(request: AgentsRequest): Promise<Response> {
  const { registry, directory } = request.services;
  const outcome = await registry.register(
    callerOf(request),
    nameOf(request),
    readRegistration(await readJson(request)),
  );
  await directory.tried(nameOf(request));
  return showAgent(request, outcome === "added" ? 201 : 200);
}

async function renewAgent(request: AgentsRequest): Promise<Response> {
  await request.services.registry.renew(callerOf(request), nameOf(request));
  return showAgent(request);
}

async function removeAgent(request: AgentsRequest): Promise<Response> {
  await request.services.registry.remove(callerOf(request), nameOf(request));
  return new Response(null, { status: 204 });
}

async function drainAgent(request: AgentsRequest, change: { draining: boolean }): Promise<Response> {
  await request.services.registry.drain(callerOf(request), nameOf(request), change);
  return showAgent(request);
}

async function setMember(request: AgentsRequest, change: { isMember: boolean }): Promise<Response> {
  await request.services.registry.setMember(nameOf(request), request.c.req.param("member") ?? "", change);
  return showAgent(request);
}

function nameOf({ c }: AgentsRequest): string {
  return c.req.param("agent") ?? "";
}

/** A registrant sees only what it has registered. */
function visibleAgents(request: AgentsRequest) {
  const { services } = request;
  const caller = callerOf(request);
  return services.directory
    .statuses()
    .filter(({ name }) => caller.admin || services.registry.registration(name)?.owner === caller.name)
    .map((status) => viewOf(services, status));
}

async function withUsage({ pools }: AgentsRequest["services"], agents: { name: string }[]) {
  const usage = await pools.usage(agents.map(({ name }) => name));
  return agents.map((agent, at) => ({ ...agent, ...usage[at] }));
}

/** It holds neither credentials nor the address, which may hold one. */
function viewOf({ registry, directory, pools, settings }: AgentsRequest["services"], status: AgentStatus) {
  const { name } = status;
  const { owner, expiresAt } = registry.registration(name) ?? {};
  const { pool, weight, maxConcurrent } = directory.config(name);
  return {
    ...status,
    ...pools.health(name),
    description: directory.catalog.get(name)?.profile?.description,
    source: owner === undefined ? "file" : "api",
    registeredBy: owner,
    expiresAt: expiresAt && new Date(expiresAt).toISOString(),
    draining: settings().membership.draining.has(name),
    members: pool,
    weight,
    maxConcurrent,
  };
}
