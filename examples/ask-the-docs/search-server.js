// An MCP server that ranks the paragraphs of the Markdown files in some folders by BM25.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import * as z from "zod";
import { wordsOf } from "./words.js";

const [K1, B] = [1.2, 0.75];

const passages = process.argv.slice(2).flatMap((folder) =>
  readdirSync(folder)
    .filter((file) => file.endsWith(".md"))
    .flatMap((file) =>
      readFileSync(join(folder, file), "utf8")
        .split(/\n\s*\n|\n(?=- |\| |\d+\. )/)
        .map((text, index) => ({ id: `${file}#${index}`, text, words: wordsOf(text) })),
    ),
);
const meanLength = passages.reduce((sum, { words }) => sum + words.length, 0) / passages.length;

function search(query) {
  const terms = [...new Set(wordsOf(query))].map((term) => {
    const holders = passages.filter(({ words }) => words.includes(term)).length;
    return { term, rarity: Math.log(1 + (passages.length - holders + 0.5) / (holders + 0.5)) };
  });
  const scored = passages.map(({ id, text, words }) => {
    const damping = K1 * (1 - B + (B * words.length) / meanLength);
    const score = terms.reduce((sum, { term, rarity }) => {
      const count = words.filter((word) => word === term).length;
      return sum + (rarity * count * (K1 + 1)) / (count + damping);
    }, 0);
    return { id, text, score };
  });
  return scored
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score)
    .slice(0, 12);
}

serveStdio(() => {
  const server = new McpServer({ name: "search", version: "1.0.0" });
  server.registerTool(
    "query",
    { description: "Finds passages of the manual.", inputSchema: z.object({ query: z.string() }) },
    ({ query }) => ({ content: [], structuredContent: { documents: search(query) } }),
  );
  return server;
});
