/** What the backends and the floors need beyond node:http. */
import { createServer } from "node:http";

/** Connections outlast the other contenders' turns, so that none is closed just as it is used again. */
export function listen(port, handler) {
  return createServer({ keepAliveTimeout: 600_000 }, handler).listen(Number(port), "127.0.0.1");
}

export function bodyOf(request) {
  return new Promise((resolve) => {
    const chunks = [];
    request.on("data", (chunk) => chunks.push(chunk)).on("end", () => resolve(Buffer.concat(chunks)));
  });
}

/** With no `value`, it acknowledges a notification. */
export function sendJson(response, value) {
  if (value === undefined) return response.writeHead(202).end();
  response.setHeader("content-type", "application/json").end(JSON.stringify(value));
}
