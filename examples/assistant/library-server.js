// An MCP server with a few articles.
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import * as z from "zod";

const ARTICLES = {
  waybill: "A waybill travels with a load from carrier to carrier. It names the sender, the receiver and the route.",
  lighthouse: "A lighthouse marks a coast by night. Each has its own rhythm of flashes, by which sailors know it.",
  canal: "A canal carries boats across land. Its locks lift them over the hills.",
};

serveStdio(() => {
  const server = new McpServer({ name: "library", version: "1.0.0" });
  server.registerTool(
    "find",
    { description: "Gives the text of the article on a topic.", inputSchema: z.object({ topic: z.string() }) },
    ({ topic }) => {
      const [, text] = Object.entries(ARTICLES).find(([title]) => topic.toLowerCase().includes(title)) ?? [];
      const topics = `There are articles on: ${Object.keys(ARTICLES).join(", ")}.`;
      return { content: [{ type: "text", text: text ?? topics }], isError: !text };
    },
  );
  return server;
});
