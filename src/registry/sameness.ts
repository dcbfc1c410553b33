import type { AgentConfig } from "../config/agents.ts";

/** Settings that are read afresh at each use, so that changing them restarts nothing. */
const LIVE = ["weight", "maxConcurrent", "onFailure", "repeatable", "rate", "concurrency", "perSkill", "public"];

/** Whether an agent that was started with one configuration can serve under another. */
export function isSameAgent(before: AgentConfig, after: AgentConfig): boolean {
  const fixed = ({ adapter: _, ...config }: AgentConfig) =>
    JSON.stringify(Object.entries(config).filter(([key]) => !LIVE.includes(key)));
  return before.run === after.run && before.adapter === after.adapter && fixed(before) === fixed(after);
}
