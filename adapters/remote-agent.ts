import type { Agent, AgentSetup } from "../src/handoff/agent.ts";
import { a2aAgent } from "./a2a/agent.ts";
import { mcpAgent } from "./mcp/agent.ts";
import { httpWire } from "./mcp/http-wire.ts";

/** The adapter for an agent that is reached over HTTP, on any platform. */
export function remoteAgent(setup: AgentSetup): Agent {
  const { a2a, mcp = "" } = setup.config;
  return a2a ? a2aAgent(new URL(a2a), setup) : mcpAgent(httpWire(new URL(mcp), setup), setup);
}
