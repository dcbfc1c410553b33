import { splitName } from "../../cards/catalog.ts";
import { didYouMean } from "../../cards/names.ts";
import { checkRoutes } from "../routing/settings.ts";
import type { Complain, Config } from "./schema.ts";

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
  const cycle = findCycle(agents);
  if (cycle) complain(["agents", cycle[0] ?? "", "pool"], `a team can't hold itself: ${cycle.join(" → ")}`);

  const expectGrants = (allow: string[], path: string[]) => {
    for (const [index, grant] of allow.entries()) {
      if (grant !== "*") expect(grant.replace(/\/.*/s, ""), [...path, "allow", index]);
    }
  };
  if (oauth) {
    expectGrants(oauth.allow, ["oauth"]);
    for (const [scope, { allow }] of Object.entries(oauth.scopes)) expectGrants(allow, ["oauth", "scopes", scope]);
    for (const [claim, values] of Object.entries(oauth.claims)) {
      for (const [value, { allow }] of Object.entries(values)) expectGrants(allow, ["oauth", "claims", claim, value]);
    }
  }

  const keyOwners = new Map<string, string>();
  for (const [name, { key, allow, register = [] }] of Object.entries(callers)) {
    expectGrants(allow, ["callers", name]);
    for (const [index, pool] of register.entries()) {
      if (!agents.get(pool)?.pool) complain(["callers", name, "register", index], `no pool is named ${pool}`);
    }
    const twin = keyOwners.get(key);
    if (twin) complain(["callers", name, "key"], `${twin} has the same key; give each caller its own`);
    keyOwners.set(key, name);
  }
}

function findCycle(agents: Config["agents"]): string[] | undefined {
  const cleared = new Set<string>();
  const visit = (names: Iterable<string>, path: string[]): string[] | undefined => {
    for (const name of names) {
      if (path.includes(name)) return [...path.slice(path.indexOf(name)), name];
      const cycle = cleared.has(name) ? undefined : visit(agents.get(name)?.pool ?? [], [...path, name]);
      if (cycle) return cycle;
      cleared.add(name);
    }
    return undefined;
  };
  return visit(agents.keys(), []);
}
