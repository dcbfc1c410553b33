// An MCP server that puts first the documents in which most of a query's words stand close together.
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import * as z from "zod";
import { wordsOf } from "./words.js";

const WINDOW = 12;

function closeness(query, text) {
  const [wanted, words] = [new Set(wordsOf(query)), wordsOf(text)];
  const counts = words.map((_, at) => new Set(words.slice(at, at + WINDOW).filter((word) => wanted.has(word))).size);
  return Math.max(0, ...counts) / wanted.size;
}

serveStdio(() => {
  const server = new McpServer({ name: "rerank", version: "1.0.0" });
  const documents = z.array(z.object({ id: z.string(), text: z.string(), score: z.number() }));
  // A document may hold the marker of a secret, which only a tool that does not write is given.
  server.registerTool(
    "rerank",
    {
      description: "Picks the three best documents.",
      inputSchema: z.object({ query: z.string(), documents }),
      annotations: { readOnlyHint: true },
    },
    ({ query, documents }) => {
      const scored = documents.map((found) => ({ ...found, score: found.score * closeness(query, found.text) }));
      return { content: [], structuredContent: { documents: scored.sort((a, b) => b.score - a.score).slice(0, 3) } };
    },
  );
  return server;
});
