import { readdirSync, readFileSync } from "node:fs";
import { mcpStandIn } from "./http.js";

const anything = { type: "object" };
const say = (text) => ({ content: [{ type: "text", text }] });

const TOOLS = [
  { name: "read", inputSchema: anything, annotations: { readOnlyHint: true } },
  { name: "read_blob", inputSchema: anything, annotations: { readOnlyHint: true } },
  { name: "read_json", inputSchema: anything, annotations: { readOnlyHint: true } },
  { name: "write", inputSchema: { ...anything, properties: { content: { type: "string" } }, required: ["content"] } },
  { name: "store", inputSchema: anything },
  {
    name: "echo",
    inputSchema: { ...anything, properties: { text: { type: "string" } }, required: ["text"] },
    annotations: { readOnlyHint: true },
  },
  { name: "browse", inputSchema: anything, annotations: { readOnlyHint: true, openWorldHint: true } },
  { name: "post", inputSchema: anything, annotations: { openWorldHint: true } },
];

/**
 * A stand-in for an MCP server that keeps `files`, by their paths. `write` and `store` say nothing of what they do,
 * and so may write. `last()` gives the arguments of the latest call.
 */
export async function fileServer(files = {}) {
  const calls = {
    read: ({ path = "file" }) => say(files[path]),
    read_json: ({ path = "file" }) => ({ ...say(JSON.stringify(files[path])), structuredContent: files[path] }),
    read_blob: ({ path = "file" }) => ({
      content: [
        { type: "resource", resource: { uri: `file:///${path}`, blob: Buffer.from(files[path]).toString("base64") } },
      ],
    }),
    write({ path = "file", content }) {
      files[path] = content;
      return say("written");
    },
    echo: ({ text }) => say(text),
  };
  const server = await mcpStandIn({
    initialize: () => ({
      protocolVersion: "2025-11-25",
      capabilities: { tools: {}, resources: {}, prompts: {} },
      serverInfo: { name: "files", version: "1" },
      instructions: "Keeps files.",
    }),
    "tools/list": () => ({ tools: TOOLS }),
    "tools/call": ({ name, arguments: args }) => calls[name]?.(args ?? {}) ?? say("done"),
    "resources/list": () => ({ resources: [] }),
    "resources/read": ({ uri }) => ({ contents: [{ uri, text: files[uri.replace("file:///", "")] }] }),
    "prompts/get": (params) => ({
      messages: [{ role: "user", content: { type: "text", text: params.arguments.text } }],
    }),
  });
  return { ...server, files, last: () => server.calls().at(-1)?.arguments };
}

/** Calls the tools of one agent at `/mcp`. It gives a result's `text`, and the `code` of a refusal. */
export function toolsOf(client, agent) {
  return async (name, args = {}) => {
    const result = await client.callTool({ name: `${agent}__${name}`, arguments: args });
    return { ...result, text: result.content[0]?.text, code: result._meta?.["waybill/error"]?.code };
  };
}

/** All that a gateway has stored in a directory, as one text. */
export function storedIn(directory) {
  return readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => readFileSync(`${parentPath}/${name}`, "latin1"))
    .join("");
}
