/** Where an agent may pass work on to. */

import type { Config } from "../config/schema.ts";
import type { Caller } from "./callers/caller.ts";
import { Grants } from "./callers/grants.ts";

/** The `handsOffTo` of some agents together: a pool's holds beside its member's. */
export function handsOffTo({ agents }: Config, names: readonly string[]): string[] {
  return [...new Set(names.flatMap((name) => agents.get(name)?.handsOffTo ?? []))];
}

const passesOn = new WeakMap<Config, boolean>();

/** Whether any agent has `handsOffTo`. */
export function hasHandovers(config: Config): boolean {
  const has = passesOn.get(config) ?? [...config.agents.values()].some((agent) => agent.handsOffTo);
  passesOn.set(config, has);
  return has;
}

/** Each agent that logs in to delegate, by the name of its caller, with all that it may see. */
const sights = new WeakMap<Config, Map<string, Grants>>();

function sightsOf(config: Config): Map<string, Grants> {
  const known = sights.get(config);
  if (known) return known;
  const { agents, callers, peers } = config;
  const reach = (name: string): string[] => [name, ...(agents.get(name)?.pool?.flatMap(reach) ?? [])];
  const teams = [...agents.keys()].map(reach);
  const entries = Object.entries(callers ?? {}).flatMap(([name, { allow }]) => {
    // A peer's messages come under its own handles, never ours.
    if (Object.hasOwn(peers, name)) return [];
    const isIts = (agent: string) => agents.get(agent)?.caller === name;
    const own = teams.flatMap(([head = "", ...members]) =>
      isIts(head) ? [head, ...members] : members.some(isIts) ? [head] : [],
    );
    return own.length > 0 ? [[name, new Grants([...allow, ...handsOffTo(config, own)])] as const] : [];
  });
  const made = new Map(entries);
  sights.set(config, made);
  return made;
}

/** Whether some agent logs in as this caller. */
export function isDelegator(config: Config, caller: string): boolean {
  return sightsOf(config).has(caller);
}

/** What a caller is shown: what it may use, and what it may delegate to. Using the latter takes a handle. */
export function sightOf(config: Config, caller: Caller): Grants {
  return sightsOf(config).get(caller.name) ?? caller.grants;
}
