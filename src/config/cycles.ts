import { splitName } from "../../cards/catalog.ts";
import type { AgentConfig } from "./agents.ts";
import { helpersOf } from "./kinds/model.ts";
import { stepsOf } from "./kinds/team.ts";

/** The agents that a team is made of, or that a model agent calls. */
export function membersOf(agent: AgentConfig | undefined): string[] {
  if (agent?.model) return helpersOf(agent).map(({ name }) => splitName(name).agent);
  return agent?.pool ?? (agent ? stepsOf(agent).map((step) => step.agent) : []);
}

/**
 * The way by which a team holds itself, if one does. A reroute counts on the way back to a pipeline or a fork,
 * since each round would begin new tasks. Elsewhere it stays within one task, which never goes anywhere twice.
 */
export function findCycle(agents: ReadonlyMap<string, AgentConfig>): string[] | undefined {
  for (const [team, config] of agents) {
    const paths = new Map(membersOf(config).map((member) => [member, [team, member]]));
    for (const [name, path] of paths) {
      if (name === team) return path;
      const agent = agents.get(name);
      const next = config.pool ? undefined : agent?.onFailure?.next;
      const rerouted = typeof next === "object" ? [splitName(next.reroute).agent] : [];
      for (const to of [...membersOf(agent), ...rerouted]) if (!paths.has(to)) paths.set(to, [...path, to]);
    }
  }
  return undefined;
}
