/** An MCP server with one tool, less its transport. */

/** The latest revision that every contender speaks; mcp-hub stops here. */
export const MCP_REVISION = "2025-06-18";

const ECHO = {
  name: "echo",
  description: "Repeats a message.",
  inputSchema: { type: "object", properties: { message: { type: "string" } }, required: ["message"] },
};

const METHODS = {
  initialize: () => ({
    protocolVersion: MCP_REVISION,
    capabilities: { tools: {} },
    serverInfo: { name: "echo", version: "1.0.0" },
  }),
  ping: () => ({}),
  "tools/list": () => ({ tools: [ECHO] }),
  "tools/call": (params) => ({ content: [{ type: "text", text: params.arguments.message }] }),
};

/** The reply to a message; a notification has none. */
export function answer({ id, method, params }) {
  if (id === undefined) return undefined;
  if (!Object.hasOwn(METHODS, method))
    return { jsonrpc: "2.0", id, error: { code: -32601, message: "Method not found" } };
  return { jsonrpc: "2.0", id, result: METHODS[method](params) };
}
