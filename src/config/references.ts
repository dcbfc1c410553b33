import { splitName } from "../../cards/catalog.ts";
import { didYouMean } from "../../cards/names.ts";
import { kindOf } from "./agents.ts";
import { findCycle } from "./cycles.ts";
import { checkModel, helpersOf } from "./kinds/model.ts";
import { checkTeam, stepsOf } from "./kinds/team.ts";
import type { Complain, Config } from "./schema.ts";
import { checkRoutes } from "./sections/routing.ts";

/** Checks that every name in the configuration leads to an agent, and that no team holds itself. */
export function checkReferences(config: Config, complain: Complain): void {
  const { agents, callers = {}, oauth } = config;
  const expect = (name: string, path: (string | number)[]) => {
    if (!agents.has(name)) complain(path, `no agent is named ${name}.${didYouMean(name, agents.keys())}`);
  };

  if (config.default !== undefined) expect(splitName(config.default).agent, ["default"]);
  checkRoutes(config, complain);
  for (const [name, { pool = [], onFailure }] of agents) {
    const next = onFailure?.next;
    if (typeof next === "object")
      expect(splitName(next.reroute).agent, ["agents", name, "onFailure", "then", "reroute"]);
    for (const [index, member] of pool.entries()) expect(member, ["agents", name, "pool", index]);
  }
  for (const [name, agent] of agents) {
    for (const step of stepsOf(agent)) expect(step.agent, ["agents", name, ...step.path]);
    for (const helper of helpersOf(agent)) expect(splitName(helper.name).agent, ["agents", name, ...helper.path]);
    for (const check of [checkTeam, checkModel]) check(agent, (path, why) => complain(["agents", name, ...path], why));
    const { allow, requests, replies } = agent.boundary;
    for (const [key, isSet] of Object.entries({ allow: allow.length > 0, requests, replies })) {
      const path = ["agents", name, "boundary", key];
      if (isSet && agent.model) complain(path, "no secret is let through to a model");
      else if (isSet && key === "replies" && (agent.pipeline ?? agent.fork))
        complain(path, "set it on the agents of its steps");
    }
  }
  const cycle = findCycle(agents) ?? [];
  const [name = ""] = cycle;
  const team = agents.get(name);
  if (team) complain(["agents", name, kindOf(team)], `a team can't hold itself: ${cycle.join(" → ")}`);
  else checkStreams(config, complain);

  const expectGrants = (grants: string[], path: string[]) => {
    for (const [index, grant] of grants.entries()) {
      if (grant !== "*") expect(grant.replace(/\/.*/s, ""), [...path, index]);
    }
  };
  if (oauth) {
    expectGrants(oauth.allow, ["oauth", "allow"]);
    for (const [scope, { allow }] of Object.entries(oauth.scopes))
      expectGrants(allow, ["oauth", "scopes", scope, "allow"]);
    for (const [claim, values] of Object.entries(oauth.claims)) {
      for (const [value, { allow }] of Object.entries(values))
        expectGrants(allow, ["oauth", "claims", claim, value, "allow"]);
    }
  }

  for (const [name, { handsOffTo = [], caller }] of agents) {
    expectGrants(handsOffTo, ["agents", name, "handsOffTo"]);
    if (caller !== undefined && !Object.hasOwn(callers, caller)) {
      complain(["agents", name, "caller"], `no caller is named ${caller}`);
    }
  }

  const keyOwners = new Map<string, string>();
  for (const [name, { key, allow, register = [] }] of Object.entries(callers)) {
    expectGrants(allow, ["callers", name, "allow"]);
    for (const [index, pool] of register.entries()) {
      if (!agents.get(pool)?.pool) complain(["callers", name, "register", index], `no pool is named ${pool}`);
    }
    const twin = keyOwners.get(key);
    if (twin) complain(["callers", name, "key"], `${twin} has the same key; give each caller its own`);
    keyOwners.set(key, name);
  }
}

/** The stream of a team or a model agent has the chunks of all its steps, and so more than its result. */
function checkStreams({ agents }: Config, complain: Complain): void {
  const hasSteps = (name: string): boolean => {
    const { pipeline, fork, model, pool = [] } = agents.get(name) ?? {};
    return (pipeline ?? fork ?? model) !== undefined || pool.some(hasSteps);
  };
  for (const [name, team] of agents) {
    for (const { agent, pass, path } of stepsOf(team).slice(0, -1)) {
      if (pass !== "stream" || !hasSteps(agent)) continue;
      complain(["agents", name, ...path], `${agent} has steps, so it can't pass a stream; give it pass: value`);
    }
  }
}
