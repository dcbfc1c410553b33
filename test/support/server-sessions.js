import { expect } from "vitest";
import { gateway, platform } from "./gateway.js";
import { mcpServer } from "./mcp-server.js";
import { registerTalkingTools } from "./talking-tools.js";
import { callersNamed, toolCaller } from "./tool-tasks.js";

export function talkingServer(era) {
  const seen = [];
  return mcpServer({ era, register: (server) => registerTalkingTools(server, era, seen) });
}

/** A gateway before a stateful server, with a caller of each name. `ofCallers()` counts their sessions there. */
export async function withSessions(names, limits) {
  const server = await talkingServer("legacy");
  const callers = callersNamed(...names);
  const waybill = await gateway({ agents: { tools: { mcp: server.url } }, callers, limits });
  const forDiscovery = server.sessions.size;
  if (platform.discoversOnce) expect(forDiscovery).toBe(1);
  const ofCallers = () => server.sessions.size - forDiscovery;
  return { server, waybill, ofCallers, as: (name) => toolCaller(waybill, callers[name].key) };
}
