import type { AgentConfig } from "../config/agents.ts";
import { quorumOf, stepsOf, type TeamStep } from "../config/kinds/team.ts";
import type { Health } from "./entry.ts";

interface Agents {
  health(name: string): Health;
  config(name: string): AgentConfig;
  members(name: string): string[];
}

/** A pool is as well as the best of its members. */
export function poolHealth(name: string, agents: Agents): Health {
  if (agents.config(name).pool?.length === 0) {
    return { state: "down", problem: `${name} has no members. Add one at /admin/agents.` };
  }
  const states = agents.members(name).map((member) => agents.health(member).state);
  if (states.includes("up")) return { state: "up" };
  if (states.includes("starting")) return { state: "starting" };
  return { state: "down", problem: `Every member of ${name} is down.` };
}

/** A pipeline or a fork is down when it can't do without an agent that is down. */
export function teamHealth(name: string, agents: Agents): Health {
  const team = agents.config(name);
  const steps = stepsOf(team);
  const isDown = ({ agent }: TeamStep) =>
    agents.health(agent).state === "down" && (agents.config(agent).onFailure?.next ?? "fail") === "fail";
  const isNeeded = ({ optional, when }: TeamStep) => !optional && when === undefined;

  const contenders = (team.wait ?? "all") === "all" ? [] : steps.splice(0, team.fork?.length);
  const lost = contenders.filter(isDown);
  const lacksQuorum = contenders.length - lost.length < quorumOf(team, 0);
  const missing = lacksQuorum ? lost[0] : steps.filter(isNeeded).find(isDown);
  return missing ? { state: "down", problem: `${name} needs ${missing.agent}, which is down.` } : { state: "up" };
}
