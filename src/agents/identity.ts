/** Which changes of the settings make an agent another one, so that it is started anew. */

import { sha256 } from "@noble/hashes/sha2.js";
import { toBase64Url, utf8 } from "../../protocol/encoding.ts";
import type { ContextBoundary } from "../boundary/boundary.ts";
import type { AgentConfig } from "../config/agents.ts";
import { CODE_ONLY, kindOf, membersOf } from "../config/agents.ts";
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
  trust: Trust;
}

/** Gives the trust of each agent. A pin holds for all members below it. */
export function trustIn({ agents }: Config, { registered }: Membership): (name: string) => Trust {
  const pinned = new Set([...agents].flatMap(([name, { pin }]) => (pin ? [name] : [])));
  for (const name of pinned) for (const member of membersOf(agents.get(name))) pinned.add(member.agent);
  return (name) => ({ pin: pinned.has(name), isRegistered: registered.has(name) });
}

/** Whether an agent that was started with one setup can serve under another. */
export function isSameAgent(before: AgentIdentity, after: AgentIdentity): boolean {
  const codeOf = ({ config }: AgentIdentity) => (kindOf(config).isCode ? config[kindOf(config).name] : undefined);
  const isFixed = ([key]: [string, unknown]) => !LIVE.includes(key) && !CODE_ONLY.includes(key);
  const fixed = ({ config, trust }: AgentIdentity) => JSON.stringify([trust, Object.entries(config).filter(isFixed)]);
  return codeOf(before) === codeOf(after) && fixed(before) === fixed(after);
}

/** The values of the settings that say where an agent is. Stored profiles hold a digest of them, in this order. */
export function addressOf(config: AgentConfig): unknown[] {
  const keys = new Set(["a2a", "mcp", "command", "args", ...(kindOf(config).address ?? [])]);
  return [...keys].map((key) => Reflect.get(config, key));
}

/** A digest of where an agent is, to which its secrets are bound. A new credential in its address leaves it the same. */
export function addressDigest(config: AgentConfig, boundary: ContextBoundary): string {
  const place = boundary.strip([addressOf(config), config.binding, config.cwd]).value;
  return toBase64Url(sha256(utf8(JSON.stringify(place))).subarray(0, 16));
}
