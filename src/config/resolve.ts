import type { AgentConfig } from "./agents.ts";
import { agentName, nameForServer } from "./agents.ts";
import type { Complain } from "./kinds/kind.ts";
import { checkReferences } from "./references.ts";
import { configShape } from "./schema.ts";
import { resolveTitles } from "./titles.ts";

/** The settings as a whole: the servers of MCP clients become agents, peers become callers, and names are checked. */
export const configSchema = configShape.transform((written, context) => {
  const { agents: named, mcpServers, servers, mcp, "mcp.servers": dotted, inputs: _inputs, ...rest } = written;
  const complain: Complain = (path, message) => context.addIssue({ code: "custom", path, message });
  const agents = new Map<string, AgentConfig>(Object.entries(named));
  const names = new Map<string, string>();
  for (const [block, path] of [
    [mcpServers, ["mcpServers"]],
    [servers, ["servers"]],
    [mcp?.servers, ["mcp", "servers"]],
    [dotted, ["mcp.servers"]],
  ] as const) {
    for (const [title, server] of Object.entries(block ?? {})) {
      const name = nameForServer(title);
      const [issue] = agentName.safeParse(name).error?.issues ?? [];
      if (issue) complain([...path, title], `${issue.message}; rename it`);
      else if (agents.has(name)) complain([...path, title], `another agent is named ${name}; rename one`);
      else if (server) agents.set(name, server);
      names.set(title, name);
    }
  }
  if (agents.size === 0) complain([], "there is no agent: add one under agents or mcpServers");
  const config = { ...rest, agents };
  for (const [name, { issuer: _issuer, jwks: _jwks, ...caller }] of Object.entries(rest.peers)) {
    if (rest.callers?.[name]) complain(["peers", name], "a peer is a caller already; remove it from callers");
    config.callers = { ...config.callers, [name]: { ...caller, admin: false } };
  }
  resolveTitles(config, names);
  checkReferences(config, complain);
  return config;
});
