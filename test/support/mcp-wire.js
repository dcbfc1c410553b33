import { EventSourceParserStream } from "eventsource-parser/stream";
import { bearer } from "./clients.js";

const ACCEPT = { "content-type": "application/json", accept: "application/json, text/event-stream" };
const PREFIX = "io.modelcontextprotocol/";

export const TASKS = { extensions: { [`${PREFIX}tasks`]: {} } };

/** The JSON-RPC messages of a reply, whether it is plain or a stream. */
export async function* messagesOf(response) {
  if (!response.headers.get("content-type").includes("event-stream")) return yield* [await response.json()].flat();
  const events = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
  for await (const { data } of events) yield JSON.parse(data);
}

export async function allOf(response) {
  const messages = [];
  for await (const message of messagesOf(response)) messages.push(message);
  return messages;
}

/** A stand-in for a modern client, for what the SDK hides or won't send. `request` gives the last message. */
export function modernWire(url, { capabilities = {}, key } = {}) {
  const post = (method, params, signal) => {
    const envelope = { [`${PREFIX}protocolVersion`]: "2026-07-28", [`${PREFIX}clientCapabilities`]: capabilities };
    const mirrored = {
      "mcp-protocol-version": "2026-07-28",
      "mcp-method": method,
      "mcp-name": params.name ?? params.taskId,
    };
    const body = { jsonrpc: "2.0", id: 1, method, params: { ...params, _meta: { ...envelope, ...params._meta } } };
    const headers = { ...ACCEPT, ...mirrored, ...bearer(key) };
    return fetch(url, { method: "POST", headers, body: JSON.stringify(body), signal });
  };
  return { post, request: async (method, params) => (await allOf(await post(method, params))).at(-1) };
}

/** A stand-in for a legacy client of any revision, once it has a session. `post` takes a message or a batch. */
export async function legacyWire(url, { version = "2025-11-25", capabilities = {}, key } = {}) {
  const headers = { ...ACCEPT, ...bearer(key) };
  const post = (body, signal) => {
    const framed = Array.isArray(body) ? body.map((one) => ({ jsonrpc: "2.0", ...one })) : { jsonrpc: "2.0", ...body };
    return fetch(url, { method: "POST", headers, body: JSON.stringify(framed), signal });
  };
  const params = { protocolVersion: version, capabilities, clientInfo: { name: "stand-in", version: "1" } };
  const opened = await post({ id: 0, method: "initialize", params });
  await opened.text();
  headers["mcp-session-id"] = opened.headers.get("mcp-session-id");
  return { headers, post };
}
