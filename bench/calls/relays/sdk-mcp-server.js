import { getRequestListener } from "@hono/node-server";
import { createMcpHandler, Server } from "@modelcontextprotocol/server";
import { listen } from "../plain-http.js";

/** Serves tools by the official SDK's entry point, with its cheaper, low-level server, which validates no arguments. */
export function serveTools(port, tools, call) {
  const handler = createMcpHandler(() => {
    const server = new Server({ name: "relay", version: "1.0.0" }, { capabilities: { tools: {} } });
    server.setRequestHandler("tools/list", () => ({ tools }));
    server.setRequestHandler("tools/call", ({ params }) => call(params));
    return server;
  });
  listen(
    port,
    getRequestListener((request) => handler.fetch(request)),
  );
}
