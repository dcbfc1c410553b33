// `sdk-mcp-to-a2a.js PORT BACKEND`: an A2A agent as an MCP tool, from the two official SDKs.
import { randomUUID } from "node:crypto";
import { SendMessageRequest } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";
import { serveTools } from "./sdk-mcp-server.js";

const [port, backend] = process.argv.slice(2);
const agent = await new ClientFactory().createFromUrl(backend);
const inputSchema = { type: "object", properties: { message: { type: "string" } }, required: ["message"] };

serveTools(port, [{ name: "echo", inputSchema }], async (params) => {
  const message = { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text: params.arguments.message }] };
  const task = await agent.sendMessage(SendMessageRequest.fromJSON({ message }));
  const parts = task.artifacts.flatMap((artifact) => artifact.parts);
  return { content: parts.map((part) => ({ type: "text", text: part.content.value })) };
});
