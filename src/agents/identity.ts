/** Decides which changes to an agent's settings make it a different agent, which must be restarted. */

import { sha256 } from "@noble/hashes/sha2.js";
import { fixedNames } from "../../cards/fixed.ts";
import { toBase64Url, utf8 } from "../../protocol/encoding.ts";
import { toJson } from "../../protocol/json-text/number.ts";
import type { ContextBoundary } from "../boundary/boundary.ts";
import { type AgentConfig, CODE_ONLY, kindOf, membersOf } from "../config/agents.ts";
import type { Config } from "../config/schema.ts";
import type { Membership } from "../settings.ts";

/** Settings that are read afresh at each use, so that changing them restarts nothing. */
const LIVE_SETTINGS = [
  "weight",
  "maxConcurrent",
  "onFailure",
  "repeatable",
  "rate",
  "concurrency",
  "perSkill",
  "public",
  "preview",
];

/** Whether an agent is pinned, and whether it was registered by API. Its own settings don't say either. */
export interface Trust {
  pin: boolean;
  isRegistered: boolean;
}

interface AgentIdentity {
  config: AgentConfig;
  trust: Trust;
}

/** Returns a function that looks up an agent's trust. A pin also applies to all members below it. */
export function trustLookup({ agents }: Config, { registered }: Membership): (name: string) => Trust {
  const pinned = new Set([...agents].flatMap(([name, { pin }]) => (pin ? [name] : [])));
  for (const name of pinned) for (const member of membersOf(agents.get(name))) pinned.add(member.agent);
  return (name) => ({ pin: pinned.has(name), isRegistered: registered.has(name) });
}

/** Whether a running agent can be kept under new settings. */
export function isSameAgent(before: AgentIdentity, after: AgentIdentity): boolean {
  const codeOf = ({ config }: AgentIdentity) => (kindOf(config).isCode ? config[kindOf(config).name] : undefined);
  const isFixed = ([key]: [string, unknown]) => !LIVE_SETTINGS.includes(key) && !CODE_ONLY.includes(key);
  const fixed = ({ config, trust }: AgentIdentity) =>
    toJson([trust, Object.entries(config).filter(isFixed), [...fixedNames(config.perSkill)]]);
  return codeOf(before) === codeOf(after) && fixed(before) === fixed(after);
}

/** The values of the settings that say where an agent is. Stored profiles hold a digest of them, in this order. */
export function addressOf(config: AgentConfig): unknown[] {
  const keys = new Set(["a2a", "mcp", "command", "args", ...(kindOf(config).address ?? [])]);
  return [...keys].map((key) => Reflect.get(config, key));
}

/** A digest of an agent's address, to which its secrets are bound. Credentials in the address don't affect it. */
export function addressDigest(config: AgentConfig, boundary: ContextBoundary): string {
  const place = boundary.strip([addressOf(config), config.binding, config.cwd]).value;
  return toBase64Url(sha256(utf8(JSON.stringify(place))).subarray(0, 16));
}
