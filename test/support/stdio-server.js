// An MCP server on standard streams: on the SDK's version 1 with the argument "legacy", else on version 2.
import { registerTools } from "./tools.js";

const info = { name: "stdio-tools", version: "1.0.0" };

if (process.argv[2] === "legacy") {
  const { McpServer } = await import("@modelcontextprotocol/sdk/server/mcp.js");
  const { StdioServerTransport } = await import("@modelcontextprotocol/sdk/server/stdio.js");
  await registerTools(new McpServer(info)).connect(new StdioServerTransport());
} else {
  const { McpServer } = await import("@modelcontextprotocol/server");
  const { serveStdio } = await import("@modelcontextprotocol/server/stdio");
  serveStdio(() => registerTools(new McpServer(info)));
}
