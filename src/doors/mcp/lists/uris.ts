/** Decides which agent owns a URI at `/mcp`, where all agents' resources share one list. */
import type { JsonObject } from "../../../../protocol/json.ts";
import type { AgentList } from "./inventory.ts";

const ALIAS = /^waybill:\/\/([^/]+)\/(.*)$/s;
const EXPRESSION = /\{[^{}]*\}/g;

/** A resource or template as its agent knows it. */
export interface ResourceSource {
  agent: string;
  uri: string;
}

/** A URI that is unique to one agent's resource. Nothing is escaped, so a template stays a template. */
export function aliasOf({ agent, uri }: ResourceSource): string {
  return `waybill://${agent}/${uri}`;
}

export function readAlias(alias: string): ResourceSource | undefined {
  const [, agent, uri] = ALIAS.exec(alias) ?? [];
  return agent === undefined || uri === undefined ? undefined : { agent, uri };
}

/** Merges lists. The first agent with a URI keeps it. A later agent's, or a URI that is an alias, gets an alias. */
export function mergeUris(lists: AgentList[], key: string): JsonObject[] {
  const owners = new Map<string, string>();
  return lists.flatMap(({ agent, entries }) =>
    [...entries].map(([uri, entry]) => {
      const shape = uri.replace(EXPRESSION, "{}");
      if (!owners.has(shape)) owners.set(shape, agent);
      return owners.get(shape) === agent && !readAlias(uri) ? entry : { ...entry, [key]: aliasOf({ agent, uri }) };
    }),
  );
}

/** The agent that lists a URI, or else those with a template for it, the closest fit first. */
export function claimants(uri: string, resources: AgentList[], templates: AgentList[]): string[] {
  const lister = [...resources, ...templates].find(({ entries }) => entries.has(uri));
  if (lister) return [lister.agent];
  return templates
    .map(({ agent, entries }) => ({
      agent,
      fit: [...entries.keys()].reduce((best, t) => Math.max(best, fit(t, uri)), -1),
    }))
    .filter(({ fit }) => fit >= 0)
    .sort((a, b) => b.fit - a.fit)
    .map(({ agent }) => agent);
}

/**
 * The agents to try for an unlisted URI, such as a link in a tool's result: those that use its scheme,
 * then those that list nothing. The rest are tried only if no agent uses the scheme.
 */
export function fallbackAgents(uri: string, resources: AgentList[], templates: AgentList[]): string[] {
  const scheme = uri.slice(0, uri.indexOf(":") + 1);
  const agents = resources.map(({ agent, entries }) => ({
    agent,
    uris: [...entries.keys(), ...(templates.find((list) => list.agent === agent)?.entries.keys() ?? [])],
  }));
  const users = agents.filter(({ uris }) => uris.some((known) => known.startsWith(scheme)));
  const unlisted = agents.filter(({ uris }) => uris.length === 0);
  const rest = users.length > 0 ? [] : agents.filter(({ uris }) => uris.length > 0);
  return [...users, ...unlisted, ...rest].map(({ agent }) => agent);
}

/** How many literal characters of a template a URI matches, or -1. No agent's template becomes a regular expression. */
function fit(template: string, uri: string): number {
  const literals = template.split(EXPRESSION);
  if (!uri.startsWith(literals[0] ?? "") || !uri.endsWith(literals.at(-1) ?? "")) return -1;
  let from = 0;
  for (const literal of literals) {
    const at = uri.indexOf(literal, from);
    if (at === -1) return -1;
    from = at + literal.length;
  }
  return literals.join("").length;
}
