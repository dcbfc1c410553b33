import type { AgentStatus } from "../../agents/directory.ts";
import { readRegistration } from "../../agents/registry/registration.ts";
import type { Core } from "../../core.ts";
import { readJson } from "../http/body.ts";
import { callerOf, noSuchAgent, type RequestContext } from "../http/request-context.ts";
import { json } from "../http/respond.ts";

export async function listAgents(request: RequestContext): Promise<Response> {
  const problem = callerOf(request).admin ? request.core.registry.reloadProblem : undefined;
  return json({ agents: await withUsage(request.core, visibleAgents(request)), reloadProblem: problem });
}

export async function showAgent(request: RequestContext, status = 200): Promise<Response> {
  const named = visibleAgents(request).filter(({ name }) => name === nameOf(request));
  const [agent] = await withUsage(request.core, named);
  if (!agent) throw noSuchAgent(nameOf(request));
  return json(agent, status);
}

export async function putAgent(request: RequestContext): Promise<Response> {
  const { registry, directory } = request.core;
  const outcome = await registry.register(
    callerOf(request),
    nameOf(request),
    readRegistration(await readJson(request)),
  );
  await directory.tried(nameOf(request));
  return showAgent(request, outcome === "added" ? 201 : 200);
}

export async function renewAgent(request: RequestContext): Promise<Response> {
  await request.core.registry.renew(callerOf(request), nameOf(request));
  return showAgent(request);
}

export async function removeAgent(request: RequestContext): Promise<Response> {
  await request.core.registry.remove(callerOf(request), nameOf(request));
  return new Response(null, { status: 204 });
}

export async function drainAgent(request: RequestContext, change: { draining: boolean }): Promise<Response> {
  await request.core.registry.drain(callerOf(request), nameOf(request), change);
  return showAgent(request);
}

export async function setMember(request: RequestContext, change: { isMember: boolean }): Promise<Response> {
  await request.core.registry.setMember(nameOf(request), request.c.req.param("member") ?? "", change);
  return showAgent(request);
}

function nameOf({ c }: RequestContext): string {
  return c.req.param("agent") ?? "";
}

/** A registrant sees only what it has registered. */
function visibleAgents(request: RequestContext) {
  const { core } = request;
  const caller = callerOf(request);
  return core.directory
    .statuses()
    .filter(({ name }) => caller.admin || core.registry.registration(name)?.owner === caller.name)
    .map((status) => viewOf(core, status));
}

async function withUsage({ pools }: Core, agents: { name: string }[]) {
  const usage = await pools.usage(agents.map(({ name }) => name));
  return agents.map((agent, at) => ({ ...agent, ...usage[at] }));
}

/** It holds neither credentials nor the address, which may hold one. */
function viewOf({ registry, directory, pools, settings }: Core, status: AgentStatus) {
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
