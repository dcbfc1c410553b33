// `backend.js PORT`: the echo tool at /mcp, and at /a2a an agent that streams its message back in chunks.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { answer } from "../calls/backends/echo-tool.js";
import { bodyOf, listen, sendJson } from "../calls/plain-http.js";

const [port] = process.argv.slice(2);
const CHUNKS = 20;
/** As a model writes: far enough apart that chunks of one task seldom share a commit. */
const GAP_MS = 20;

const CARD = {
  name: "Streamer",
  description: "Repeats a message, piece by piece.",
  version: "1.0.0",
  supportedInterfaces: [{ url: `http://127.0.0.1:${port}/a2a`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  capabilities: { streaming: true },
  defaultInputModes: ["text/plain"],
  defaultOutputModes: ["text/plain"],
  skills: [],
};

async function stream({ id, params }, response) {
  const [taskId, contextId] = [randomUUID(), randomUUID()];
  const send = (result) => response.write(`data: ${JSON.stringify({ jsonrpc: "2.0", id, result })}\n\n`);
  const { text } = params.message.parts[0];
  const size = Math.ceil(text.length / CHUNKS);
  response.writeHead(200, { "content-type": "text/event-stream" });
  send({ task: { id: taskId, contextId, status: { state: "TASK_STATE_WORKING" } } });
  for (let at = 0; at < text.length; at += size) {
    await sleep(GAP_MS);
    const artifact = { artifactId: "echo", parts: [{ text: text.slice(at, at + size) }] };
    send({ artifactUpdate: { taskId, contextId, artifact, append: at > 0, lastChunk: at + size >= text.length } });
  }
  send({ statusUpdate: { taskId, contextId, status: { state: "TASK_STATE_COMPLETED" } } });
  response.end();
}

listen(port, async (request, response) => {
  if (request.url.endsWith("/agent-card.json")) return sendJson(response, CARD);
  if (request.method !== "POST") return response.writeHead(405).end();
  const message = JSON.parse(await bodyOf(request));
  return request.url === "/a2a" ? stream(message, response) : sendJson(response, answer(message));
});
