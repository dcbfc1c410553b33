// The talking tools on standard streams, in the era that the argument names.
import { registerTalkingTools } from "./talking-tools.js";

const info = { name: "talking-tools", version: "1.0.0" };
const seen = [];

function equip(server, era) {
  server.registerTool("crash", {}, () => process.exit(1));
  return registerTalkingTools(server, era, seen);
}

// Like many servers, it doesn't end by itself when its input does.
if (process.argv[3] === "stubborn") setTimeout(() => process.exit(), 60_000);

if (process.argv[2] === "legacy") {
  const { McpServer } = await import("@modelcontextprotocol/sdk/server/mcp.js");
  const { StdioServerTransport } = await import("@modelcontextprotocol/sdk/server/stdio.js");
  await equip(new McpServer(info), "legacy").connect(new StdioServerTransport());
} else {
  const { McpServer } = await import("@modelcontextprotocol/server");
  const { serveStdio } = await import("@modelcontextprotocol/server/stdio");
  serveStdio(() => equip(new McpServer(info), "modern"), { legacy: "reject" });
}
