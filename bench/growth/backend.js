// `backend.js PORT`: the echo tool at /mcp, ten tools at /many/{name}/mcp, and at /talker an A2A agent that never ends.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { answer } from "../calls/backends/echo-tool.js";
import { bodyOf, listen, sendJson } from "../calls/plain-http.js";

const [port] = process.argv.slice(2);
const [ECHO] = answer({ id: 0, method: "tools/list" }).result.tools;
const MEGABYTE = "Still at work. ".repeat(70_000).slice(0, 1e6);

const CARD = {
  name: "Talker",
  description: "Reports as many megabytes of progress as the message says, and stays at work.",
  version: "1.0.0",
  supportedInterfaces: [{ url: `http://127.0.0.1:${port}/talker`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  capabilities: { streaming: true },
  defaultInputModes: ["text/plain"],
  defaultOutputModes: ["text/plain"],
  skills: [],
};

let talking = 0;

async function talk({ id, method, params }, response) {
  if (method === "CancelTask") {
    const task = { id: params.id, contextId: params.id, status: { state: "TASK_STATE_CANCELED" } };
    return sendJson(response, { jsonrpc: "2.0", id, result: task });
  }
  const [taskId, contextId] = [randomUUID(), randomUUID()];
  const send = (result) => response.write(`data: ${JSON.stringify({ jsonrpc: "2.0", id, result })}\n\n`);
  const state = "TASK_STATE_WORKING";
  response.writeHead(200, { "content-type": "text/event-stream" });
  send({ task: { id: taskId, contextId, status: { state } } });
  talking++;
  for (let left = Number(params.message.parts[0].text); left > 0; left--) {
    const message = { messageId: randomUUID(), role: "ROLE_AGENT", parts: [{ text: `${left} ${MEGABYTE}` }] };
    if (!send({ statusUpdate: { taskId, contextId, status: { state, message } } })) await once(response, "drain");
  }
  talking--;
}

function toolsOf(name) {
  const other = (_, index) => ({ ...ECHO, name: `job${index}`, description: `Does job ${index} of ${name}.` });
  return [ECHO, ...Array.from({ length: 9 }, other)];
}

listen(port, async (request, response) => {
  if (request.url.endsWith("/agent-card.json")) return sendJson(response, CARD);
  if (request.url === "/talking") return sendJson(response, talking);
  if (request.method !== "POST") return response.writeHead(405).end();
  const message = JSON.parse(await bodyOf(request));
  if (request.url === "/talker") return talk(message, response);
  const [, name] = /^\/many\/(\w+)/.exec(request.url) ?? [];
  const isList = name && message.method === "tools/list";
  sendJson(response, isList ? { jsonrpc: "2.0", id: message.id, result: { tools: toolsOf(name) } } : answer(message));
});
