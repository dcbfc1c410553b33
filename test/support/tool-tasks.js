import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { expect, vi } from "vitest";
import { bearer, message, rpc } from "./clients.js";
import { listen } from "./http.js";

export const eventually = (check) => vi.waitFor(check, { timeout: 15_000, interval: 20 });

/** An A2A caller of the tools of the agent named `tools`, on plain JSON-RPC. Each step gives the task. */
export function toolCaller({ url }, key) {
  const request = async (method, params) => {
    const { result, error } = await rpc(`${url}/agents/tools/a2a`, method, params, {
      "a2a-version": "1.0",
      connection: "close",
      ...bearer(key),
    });
    expect(error).toBeUndefined();
    return result.task ?? result;
  };
  const send = (content, fields, configuration) =>
    request("SendMessage", { message: message(content, fields), configuration });
  return {
    call: (skill, data = {}, metadata) => send([{ data }], { skill, metadata }),
    start: (skill, data = {}) => send([{ data }], { skill }, { returnImmediately: true }),
    answer: ({ id }, content, metadata) => send(content, { taskId: id, metadata }),
    get: ({ id }) => request("GetTask", { id }),
    cancel: ({ id }) => request("CancelTask", { id }),
  };
}

export const stateOf = ({ status }) => status.state.slice("TASK_STATE_".length).toLowerCase();
export const codeOf = ({ metadata }) => metadata["waybill/error"]?.code;

/** Settings for callers with these names, who may call everything. */
export function callersNamed(...names) {
  return Object.fromEntries(names.map((name) => [name, { key: crypto.randomUUID(), allow: ["*"] }]));
}

/** A server of the old HTTP+SSE transport, on the SDK's version 1. */
export async function sseServer(register) {
  const sessions = new Map();
  const server = await listen(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://localhost");
    const session = sessions.get(searchParams.get("sessionId"));
    if (session) return session.handlePostMessage(request, response);
    if (request.method !== "GET" || pathname !== "/sse") return response.writeHead(404).end();
    const transport = new SSEServerTransport("/messages", response);
    sessions.set(transport.sessionId, transport);
    response.on("close", () => sessions.delete(transport.sessionId));
    await register(new McpServer({ name: "old", version: "1.0.0" })).connect(transport);
  });
  return { ...server, url: `${server.url}/sse`, sessions };
}
