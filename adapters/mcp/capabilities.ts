/** What we tell a server that its client can do. Sampling and roots reach into the client, so they need `relay`. */
import { type JsonObject, pick } from "../../protocol/json.ts";
import type { AgentConfig } from "../../src/config/agents.ts";

/** Any caller can be asked in words, and be given a link. */
const IN_WORDS = { elicitation: { form: {}, url: {} } };

/** For one modern request: the real client's capabilities, where it is an MCP client. */
export function declaredFor(capabilities: JsonObject | undefined, { relay = [] }: AgentConfig): JsonObject {
  if (!capabilities) return IN_WORDS;
  return pick(capabilities, (name) => name === "elicitation" || relay.some((relayed) => relayed === name)) ?? {};
}

/** For a legacy session, whose callers aren't known yet. What one of them lacks is refused when it is asked for. */
export function declaredToLegacy({ relay = [] }: AgentConfig): JsonObject {
  return { ...IN_WORDS, ...Object.fromEntries(relay.map((name) => [name, {}])) };
}
