import type { AgentConfig } from "../config/agents.ts";
import type { Health } from "../routing/registration.ts";
import { quorumOf, type Step, stepsOf } from "./step-settings.ts";

interface Members {
  health(name: string): Health;
  config(name: string): AgentConfig;
}

/** A pipeline or a fork is down when an agent is that it can't do without. */
export function teamHealth(name: string, members: Members): Health {
  const team = members.config(name);
  const steps = stepsOf(team);
  const isDown = ({ agent }: Step) =>
    members.health(agent).state === "down" && (members.config(agent).onFailure?.next ?? "fail") === "fail";
  const isNeeded = ({ optional, when }: Step) => !optional && when === undefined;

  const contenders = (team.wait ?? "all") === "all" ? [] : steps.splice(0, team.fork?.length);
  const lost = contenders.filter(isDown);
  const lacksQuorum = contenders.length - lost.length < quorumOf(team, 0);
  const missing = lacksQuorum ? lost[0] : steps.filter(isNeeded).find(isDown);
  return missing ? { state: "down", problem: `${name} needs ${missing.agent}, which is down.` } : { state: "up" };
}
