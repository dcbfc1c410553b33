// An MCP server on standard streams. Its arguments are the era, and "script" for the scripted tools.
import { registerScript } from "./script.js";
import { registerTools } from "./tools.js";

const [era, tools] = process.argv.slice(2);
const info = { name: "stdio-tools", version: "1.0.0" };
const register = tools === "script" ? registerScript : registerTools;

if (era === "legacy") {
  const { McpServer } = await import("@modelcontextprotocol/sdk/server/mcp.js");
  const { StdioServerTransport } = await import("@modelcontextprotocol/sdk/server/stdio.js");
  await register(new McpServer(info), era).connect(new StdioServerTransport());
} else {
  const { McpServer } = await import("@modelcontextprotocol/server");
  const { serveStdio } = await import("@modelcontextprotocol/server/stdio");
  serveStdio(() => register(new McpServer(info), era));
}
