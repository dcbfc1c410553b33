/** Which changes of the settings make an agent another one, so that it is started anew. */
import { sha256 } from "@noble/hashes/sha2.js";
import { toBase64Url, utf8 } from "../../protocol/encoding.ts";
import type { ContextBoundary } from "../boundary/boundary.ts";
import type { AgentConfig } from "../config/agents.ts";
import { membersOf } from "../config/cycles.ts";
import type { Config } from "../config/schema.ts";
import type { Membership } from "../settings.ts";

/** Settings that are read afresh at each use, so that changing them restarts nothing. */
const LIVE = ["weight", "maxConcurrent", "onFailure", "repeatable", "rate", "concurrency", "perSkill", "public"];

/** The pin and the trust under which an agent runs. Its own configuration doesn't tell them. */
export interface Trust {
  pin: boolean;
  isRegistered: boolean;
}

interface AgentIdentity {
  config: AgentConfig;
  terms: Trust;
}

/** Gives each agent's terms. A pin holds for all members below it. */
export function trustIn({ agents }: Config, { registered }: Membership): (name: string) => Trust {
  const pinned = new Set([...agents].flatMap(([name, { pin }]) => (pin ? [name] : [])));
  for (const name of pinned) for (const member of membersOf(agents.get(name))) pinned.add(member);
  return (name) => ({ pin: pinned.has(name), isRegistered: registered.has(name) });
}

/** Whether an agent that was started with one setup can serve under another. */
export function isSameAgent(before: AgentIdentity, after: AgentIdentity): boolean {
  const fixed = ({ config: { adapter: _, ...config }, terms }: AgentIdentity) =>
    JSON.stringify([terms, Object.entries(config).filter(([key]) => !LIVE.includes(key))]);
  const isSameCode = before.config.run === after.config.run && before.config.adapter === after.config.adapter;
  return isSameCode && fixed(before) === fixed(after);
}

/** A digest of where an agent is. A new credential in its URL or its arguments leaves it the same. */
export function addressOf({ a2a, mcp, binding, command, args, cwd }: AgentConfig, boundary: ContextBoundary): string {
  const place = boundary.strip([a2a, mcp, binding, command, args, cwd]).value;
  return toBase64Url(sha256(utf8(JSON.stringify(place))).subarray(0, 16));
}
