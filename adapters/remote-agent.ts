import type { Agent, AgentSetup } from "../src/agents/agent.ts";
import { a2aAgent } from "./a2a/agent.ts";
import { mcpAgent } from "./mcp/agent.ts";
import { HttpWire } from "./mcp/wires/http-wire.ts";
import { sseWire } from "./mcp/wires/sse-wire.ts";

/** The adapter for an agent that is reached over HTTP, on any platform. */
export function remoteAgent(setup: AgentSetup): Agent {
  const { a2a, mcp = "" } = setup.config;
  if (a2a) return a2aAgent(new URL(a2a), setup);
  const url = new URL(mcp);
  return mcpAgent(
    { dial: (onMessage, owner) => new HttpWire(url, setup, onMessage, owner), fallback: sseWire(url, setup) },
    setup,
  );
}
