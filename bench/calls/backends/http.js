// `http.js PORT`: the echo tool at /mcp, and an A2A agent that echoes at /a2a. Neither keeps any state.
import { randomUUID } from "node:crypto";
import { bodyOf, listen, sendJson } from "../plain-http.js";
import { answer } from "./echo-tool.js";

const [port] = process.argv.slice(2);

const CARD = {
  name: "Echo",
  description: "Repeats a message.",
  version: "1.0.0",
  supportedInterfaces: [{ url: `http://127.0.0.1:${port}/a2a`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  capabilities: {},
  defaultInputModes: ["text/plain"],
  defaultOutputModes: ["text/plain"],
  skills: [{ id: "echo", name: "Echo", description: "Repeats a message.", tags: ["echo"] }],
};

function completed({ id, params }) {
  const task = {
    id: randomUUID(),
    contextId: params.message.contextId ?? randomUUID(),
    status: { state: "TASK_STATE_COMPLETED" },
    artifacts: [{ artifactId: "echo", parts: params.message.parts }],
  };
  return { jsonrpc: "2.0", id, result: { task } };
}

listen(port, async (request, response) => {
  if (request.url === "/.well-known/agent-card.json") return sendJson(response, CARD);
  if (request.method !== "POST") return response.writeHead(405).end();
  const message = JSON.parse(await bodyOf(request));
  sendJson(response, request.url === "/a2a" ? completed(message) : answer(message));
});
