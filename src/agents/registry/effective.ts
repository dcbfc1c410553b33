/** The effective configuration: the file's, plus what the admin API has stored. */
import type { AgentConfig } from "../../config/agents.ts";
import type { Config } from "../../config/schema.ts";
import type { Membership } from "../../settings.ts";

export interface Registered {
  /** The caller that registered it. */
  owner: string;
  agent: AgentConfig;
  pools: string[];
  ttl?: number;
  expiresAt?: number;
}

/** What an operator has decided about an agent or a pool, whatever its source. */
export interface Override {
  draining?: boolean;
  /** The pools that it was put into, and those that it was taken out of. */
  joins?: string[];
  leaves?: string[];
}

export function effective(
  file: Config,
  registered: ReadonlyMap<string, Registered>,
  overrides: ReadonlyMap<string, Override>,
): { config: Config; membership: Membership } {
  // The file may have claimed a name since it was registered.
  const guests = new Map([...registered].filter(([name]) => !file.agents.has(name)));
  const agents = new Map(file.agents);
  for (const [name, { agent }] of guests) agents.set(name, agent);

  // No pool joins another here, so no edit of the file can close a cycle with these.
  const joiners = [...agents].flatMap(([name, { pool }]) =>
    pool ? [] : { name, pools: [...(guests.get(name)?.pools ?? []), ...(overrides.get(name)?.joins ?? [])] },
  );
  for (const [name, team] of file.agents) {
    if (!team.pool) continue;
    const joined = joiners.filter(({ pools }) => pools.includes(name)).map((joiner) => joiner.name);
    const pool = [...new Set([...team.pool, ...joined])].filter((one) => !overrides.get(one)?.leaves?.includes(name));
    agents.set(name, { ...team, pool });
  }
  const draining = new Set([...agents.keys()].filter((name) => overrides.get(name)?.draining));
  return { config: { ...file, agents }, membership: { registered: new Set(guests.keys()), draining } };
}
