import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { later } from "./cleanup.js";

/** Serves on loopback until the test ends, by default on a free port. */
export async function listen(listener, port = 0) {
  const server = createServer(listener).listen(port, "127.0.0.1");
  await once(server, "listening");
  const close = () => {
    server.close();
    server.closeAllConnections();
  };
  later(close);
  return { url: `http://127.0.0.1:${server.address().port}`, port: server.address().port, close };
}

/**
 * A stand-in for a peer that no SDK would let us write. `answer({ method, url, headers, body }, response)`
 * returns JSON to send, or nothing once it has taken over the response. Every request is kept in `requests`.
 */
export async function standIn(answer, port) {
  const requests = [];
  const server = await listen(async (incoming, response) => {
    const raw = await text(incoming).catch(() => "");
    const request = {
      method: incoming.method,
      url: incoming.url,
      headers: incoming.headers,
      body: raw && JSON.parse(raw),
    };
    requests.push(request);
    const reply = await answer(request, response);
    if (reply !== undefined) response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(reply));
  }, port);
  return { ...server, requests };
}

/** A stand-in for a legacy MCP server. `methods` maps a method to `(params, response, id) => result`. */
export async function mcpStandIn(methods, port) {
  const initialize = () => ({
    protocolVersion: "2025-11-25",
    capabilities: { tools: {} },
    serverInfo: { name: "stand-in", version: "1" },
  });
  const server = await standIn(async ({ method, body }, response) => {
    if (method !== "POST") return void response.writeHead(405).end();
    if (body.id === undefined || !body.method) return void response.writeHead(202).end();
    const handler = { initialize, ...methods }[body.method];
    if (!handler) return { jsonrpc: "2.0", id: body.id, error: { code: -32601, message: "Method not found" } };
    const result = await handler(body.params, response, body.id);
    return result && { jsonrpc: "2.0", id: body.id, result };
  }, port);
  const calls = () => server.requests.filter(({ body }) => body.method === "tools/call").map(({ body }) => body.params);
  return { ...server, calls };
}

/** Below the ports that the system gives out by itself, and apart from those of the test files that run beside this one. */
let nextPort = 20_000 + (Number(process.env.VITEST_POOL_ID ?? 0) % 10) * 1000 + Math.floor(Math.random() * 800);

/** The URL of a loopback port that is free, and stays so until the test takes it. */
export async function closedPort() {
  const server = await listen(() => {}, nextPort++).catch((error) => {
    if (error.code !== "EADDRINUSE") throw error;
  });
  server?.close();
  return server ?? closedPort();
}

export function postJson(url, body, headers = {}) {
  return fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: typeof body === "string" ? body : JSON.stringify(body),
  });
}
