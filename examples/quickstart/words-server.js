// An MCP server on the official SDK. It knows nothing of Waybill.
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import * as z from "zod";

serveStdio(() => {
  const server = new McpServer({ name: "words", version: "1.0.0" });
  server.registerTool(
    "count",
    { description: "Counts the words of a text.", inputSchema: z.object({ text: z.string() }) },
    ({ text }) => ({ content: [{ type: "text", text: `${text.match(/\S+/g)?.length ?? 0} words` }] }),
  );
  return server;
});
