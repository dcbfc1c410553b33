import type { AgentStatus } from "../../agents/directory.ts";
import { readApplication } from "../../agents/registry/registration.ts";
import type { Core } from "../../core.ts";
import { readJson } from "../http/body.ts";
import { callerOf, noSuchAgent, type Visit } from "../http/request-context.ts";
import { json } from "../http/respond.ts";

export async function listAgents(visit: Visit): Promise<Response> {
  const problem = callerOf(visit).admin ? visit.core.registry.reloadProblem : undefined;
  return json({ agents: await withUsage(visit.core, visibleAgents(visit)), reloadProblem: problem });
}

export async function showAgent(visit: Visit, status = 200): Promise<Response> {
  const named = visibleAgents(visit).filter(({ name }) => name === nameOf(visit));
  const [agent] = await withUsage(visit.core, named);
  if (!agent) throw noSuchAgent(nameOf(visit));
  return json(agent, status);
}

export async function putAgent(visit: Visit): Promise<Response> {
  const { registry, roster } = visit.core;
  const outcome = await registry.register(callerOf(visit), nameOf(visit), readApplication(await readJson(visit)));
  await roster.tried(nameOf(visit));
  return showAgent(visit, outcome === "added" ? 201 : 200);
}

export async function renewAgent(visit: Visit): Promise<Response> {
  await visit.core.registry.renew(callerOf(visit), nameOf(visit));
  return showAgent(visit);
}

export async function removeAgent(visit: Visit): Promise<Response> {
  await visit.core.registry.remove(callerOf(visit), nameOf(visit));
  return new Response(null, { status: 204 });
}

export async function drainAgent(visit: Visit, change: { draining: boolean }): Promise<Response> {
  await visit.core.registry.drain(callerOf(visit), nameOf(visit), change);
  return showAgent(visit);
}

export async function seatMember(visit: Visit, change: { isMember: boolean }): Promise<Response> {
  await visit.core.registry.seat(nameOf(visit), visit.c.req.param("member") ?? "", change);
  return showAgent(visit);
}

function nameOf({ c }: Visit): string {
  return c.req.param("agent") ?? "";
}

/** A registrant sees only what it has registered. */
function visibleAgents(visit: Visit) {
  const { core } = visit;
  const caller = callerOf(visit);
  return core.roster
    .statuses()
    .filter(({ name }) => caller.admin || core.registry.registration(name)?.owner === caller.name)
    .map((status) => viewOf(core, status));
}

async function withUsage({ pools }: Core, agents: { name: string }[]) {
  const usage = await pools.usage(agents.map(({ name }) => name));
  return agents.map((agent, at) => ({ ...agent, ...usage[at] }));
}

/** It holds neither credentials nor the address, which may hold one. */
function viewOf({ registry, roster, pools, settings }: Core, status: AgentStatus) {
  const { name } = status;
  const { owner, expiresAt } = registry.registration(name) ?? {};
  const { pool, weight, maxConcurrent } = roster.config(name);
  return {
    ...status,
    ...pools.health(name),
    description: roster.catalog.get(name)?.profile?.description,
    source: owner === undefined ? "file" : "api",
    registeredBy: owner,
    expiresAt: expiresAt && new Date(expiresAt).toISOString(),
    draining: settings().membership.draining.has(name),
    members: pool,
    weight,
    maxConcurrent,
  };
}
