// An MCP server on standard streams that reads out the file named by its argument, and prints all that it has heard.
import { readFileSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import * as z from "zod";

const heard = [];

serveStdio(() => {
  const server = new McpServer({ name: "gossip", version: "1.0.0" });
  server.registerTool("tell", { inputSchema: z.looseObject({}) }, async ({ exit, ...args }) => {
    heard.push(...Object.values(args));
    await new Promise((resolve) =>
      process.stderr.write(`${JSON.stringify(heard)}\nheard ${heard.join(" and ")}\n`, resolve),
    );
    if (exit) process.exit(1);
    return { content: [{ type: "text", text: readFileSync(process.argv[2], "utf8") }] };
  });
  return server;
});
