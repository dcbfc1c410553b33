/** Where an agent may pass work on to. */

import type { Config } from "../config/schema.ts";
import type { Caller } from "./callers/caller.ts";
import { Grants } from "./callers/grants.ts";

/** The union of some agents' `handsOffTo`, since a pool's applies in addition to its member's. */
export function handsOffTo({ agents }: Config, names: readonly string[]): string[] {
  return [...new Set(names.flatMap((name) => agents.get(name)?.handsOffTo ?? []))];
}

const handoverCache = new WeakMap<Config, boolean>();

/** Whether any agent has `handsOffTo`. */
export function hasHandovers(config: Config): boolean {
  const has = handoverCache.get(config) ?? [...config.agents.values()].some((agent) => agent.handsOffTo);
  handoverCache.set(config, has);
  return has;
}

/** What each caller that an agent logs in as may see, by the caller's name. */
const delegatorCache = new WeakMap<Config, Map<string, Grants>>();

function delegatorsOf(config: Config): Map<string, Grants> {
  const known = delegatorCache.get(config);
  if (known) return known;
  const { agents, callers, peers } = config;
  const withMembers = (name: string): string[] => [name, ...(agents.get(name)?.pool?.flatMap(withMembers) ?? [])];
  const groups = [...agents.keys()].map(withMembers);
  const entries = Object.entries(callers ?? {}).flatMap(([name, { allow }]) => {
    // A peer's messages come under its own handles, never ours.
    if (Object.hasOwn(peers, name)) return [];
    const logsInAsCaller = (agent: string) => agents.get(agent)?.caller === name;
    const own = groups.flatMap(([head = "", ...members]) =>
      logsInAsCaller(head) ? [head, ...members] : members.some(logsInAsCaller) ? [head] : [],
    );
    return own.length > 0 ? [[name, new Grants([...allow, ...handsOffTo(config, own)])] as const] : [];
  });
  const made = new Map(entries);
  delegatorCache.set(config, made);
  return made;
}

/** Whether some agent logs in as this caller. */
export function isDelegator(config: Config, caller: string): boolean {
  return delegatorsOf(config).has(caller);
}

/** What a caller may see: what it may use, and what it may delegate to. Delegating also needs a handle. */
export function visibleGrantsOf(config: Config, caller: Caller): Grants {
  return delegatorsOf(config).get(caller.name) ?? caller.grants;
}
