/** Lean clients. Each connects to a URL and gives `{ echo(text), close() }`; `echo` gives the reply's text. */
import { randomUUID } from "node:crypto";
import { createParser } from "eventsource-parser";
import { Pool, request } from "undici";
import { MCP_REVISION } from "./backends/echo-tool.js";

const PATIENCE_MS = 30_000;
const INITIALIZE = { protocolVersion: MCP_REVISION, capabilities: {}, clientInfo: { name: "bench", version: "1.0.0" } };
const INITIALIZED = { jsonrpc: "2.0", method: "notifications/initialized" };

let lastId = 0;
const rpc = (method, params) => ({ jsonrpc: "2.0", id: ++lastId, method, params });
const unexpected = (reply) => new Error(`Unexpected reply: ${JSON.stringify(reply)?.slice(0, 500)}`);

function resultOf(reply, { id }) {
  if (reply?.id !== id || !reply.result) throw unexpected(reply);
  return reply.result;
}

function revisionOf({ protocolVersion }) {
  if (protocolVersion !== MCP_REVISION) throw new Error(`It speaks MCP ${protocolVersion}, not ${MCP_REVISION}.`);
  return protocolVersion;
}

function toolText(result) {
  if (result.isError || result.content?.length !== 1) throw unexpected(result);
  return result.content[0].text;
}

/** The text of a completed A2A task with one part. */
export function taskText(result) {
  const parts = result?.task?.artifacts?.flatMap((artifact) => artifact.parts);
  if (result?.task?.status.state !== "TASK_STATE_COMPLETED" || parts?.length !== 1) throw unexpected(result);
  return parts[0].text;
}

/** JSON-RPC over POST, on as many kept connections as there are calls at once. */
function endpoint(url, ownHeaders) {
  const { origin, pathname, search } = new URL(url);
  const path = pathname + search;
  const pool = new Pool(origin, { headersTimeout: PATIENCE_MS, bodyTimeout: PATIENCE_MS });
  const headers = { "content-type": "application/json", ...ownHeaders };
  async function post(message) {
    const response = await pool.request({ path, method: "POST", headers, body: JSON.stringify(message) });
    const text = await response.body.text();
    if (response.statusCode >= 300) throw new Error(`HTTP ${response.statusCode}: ${text.slice(0, 500)}`);
    return { headers: response.headers, text };
  }
  return { headers, post, close: () => pool.destroy() };
}

function replyIn({ headers, text }) {
  if (!headers["content-type"]?.startsWith("text/event-stream")) return JSON.parse(text);
  let last;
  createParser({ onEvent: ({ data }) => (last = data || last) }).feed(text);
  return JSON.parse(last);
}

/** MCP over Streamable HTTP, in a session if the server opens one. The tool takes the text as its `argument`. */
export async function mcpClient(url, tool, { argument = "message", headers: ownHeaders } = {}) {
  const { headers, post, close } = endpoint(url, { accept: "application/json, text/event-stream", ...ownHeaders });
  const initialize = rpc("initialize", INITIALIZE);
  const response = await post(initialize);
  headers["mcp-protocol-version"] = revisionOf(resultOf(replyIn(response), initialize));
  headers["mcp-session-id"] = response.headers["mcp-session-id"];
  await post(INITIALIZED);
  async function result(message) {
    const call = rpc("tools/call", { name: tool, arguments: { [argument]: message } });
    return resultOf(replyIn(await post(call)), call);
  }
  return { echo: async (message) => toolText(await result(message)), result, close };
}

/** MCP over the older HTTP+SSE transport, where all replies come down one stream. */
export async function mcpSseClient(url, tool) {
  const { statusCode, body } = await request(url, { headers: { accept: "text/event-stream" }, bodyTimeout: 0 });
  if (statusCode !== 200) throw new Error(`HTTP ${statusCode}: ${await body.text()}`);
  const waiting = new Map();
  const expected = (key) =>
    new Promise((resolve, reject) => {
      const timer = setTimeout(() => reject(new Error("No reply came down the stream.")), PATIENCE_MS).unref();
      waiting.set(key, (value) => {
        clearTimeout(timer);
        waiting.delete(key);
        resolve(value);
      });
    });
  const parser = createParser({
    onEvent({ event, data }) {
      if (event === "endpoint") return waiting.get(event)(data);
      const reply = JSON.parse(data);
      waiting.get(reply.id)?.(reply);
    },
  });
  const decoder = new TextDecoder();
  // A broken stream shows as a reply that does not come.
  body.on("data", (chunk) => parser.feed(decoder.decode(chunk, { stream: true }))).on("error", () => {});
  const { post, close } = endpoint(new URL(await expected("endpoint"), url));
  async function ask(message) {
    const [reply] = await Promise.all([expected(message.id), post(message)]);
    return resultOf(reply, message);
  }
  revisionOf(await ask(rpc("initialize", INITIALIZE)));
  await post(INITIALIZED);
  return {
    echo: async (message) => toolText(await ask(rpc("tools/call", { name: tool, arguments: { message } }))),
    close() {
      body.destroy();
      return close();
    },
  };
}

/** A2A 1.0 over JSON-RPC. Every message has a fresh id, so none is answered from a record. */
export function a2aClient(url) {
  const { post, close } = endpoint(url, { "a2a-version": "1.0" });
  return {
    async echo(text) {
      const call = rpc("SendMessage", { message: { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text }] } });
      return taskText(resultOf(replyIn(await post(call)), call));
    },
    close,
  };
}
