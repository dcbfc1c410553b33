import { membersOf } from "./agents.ts";
import type { Config } from "./schema.ts";

/**
 * Rewrites each reference to a server by its title, such as `Brave Search/query`, to its agent's name.
 * `names` maps the titles to those. Case counts only where two servers differ by nothing else.
 */
export function resolveTitles(config: Config, names: ReadonlyMap<string, string>): void {
  if (names.size === 0) return;
  const nameOf = (title: string) => {
    const alike = [...names].filter((pair) => pair.some((known) => known.toLowerCase() === title.toLowerCase()));
    return names.get(title) ?? (alike.length === 1 ? alike[0]?.[1] : undefined);
  };
  const resolve = (reference: string): string => {
    if (reference === "*" || config.agents.has(reference.split("/", 1)[0] ?? "")) return reference;
    // A title may have slashes, and a skill's id has none.
    const cut = reference.lastIndexOf("/");
    const owner = cut > 0 ? nameOf(reference.slice(0, cut)) : undefined;
    return nameOf(reference) ?? (owner ? owner + reference.slice(cut) : reference);
  };

  const { agents, callers = {}, oauth, routes } = config;
  config.default &&= resolve(config.default);
  for (const route of routes) route.to = resolve(route.to);
  const claims = Object.values(oauth?.claims ?? {}).flatMap((values) => Object.values(values));
  for (const rights of [...Object.values(callers), oauth, ...Object.values(oauth?.scopes ?? {}), ...claims]) {
    if (rights) rights.allow = rights.allow.map(resolve);
  }
  for (const agent of agents.values()) {
    const { onFailure } = agent;
    for (const member of membersOf(agent)) member.rewrite(resolve);
    agent.handsOffTo &&= agent.handsOffTo.map(resolve);
    if (typeof onFailure?.next === "object") onFailure.next.reroute = resolve(onFailure.next.reroute);
  }
}
