import { createMcpHandler } from "@modelcontextprotocol/server";
import type { RequestContext } from "../../http/request-context.ts";
import type { ClientSession } from "../sessions/session.ts";
import type { SharedSessions } from "../sessions/shared-sessions.ts";
import type { Inventory } from "./inventory.ts";
import { createServer } from "./methods.ts";
import type { Subscribers } from "./subscribers.ts";

/** The MCP SDK's handler, which has a server made for each request. */
export interface Sdk {
  post(request: RequestContext, body: unknown, session: ClientSession | undefined): Promise<Response>;
  close(): Promise<void>;
}

export interface SdkOptions {
  inventory: Inventory;
  subscribers: Subscribers;
  shared(): SharedSessions | undefined;
}

export function createSdk({ inventory, subscribers, shared }: SdkOptions): Sdk {
  const posts = new WeakMap<Request, { request: RequestContext; session: ClientSession | undefined }>();
  const handler = createMcpHandler(({ requestInfo, era }) => {
    const post = requestInfo && posts.get(requestInfo);
    if (!post) throw new Error("The SDK asks for a server outside of a request.");
    return createServer({ ...post, era, inventory, subscribers, shared: shared() });
  });
  return {
    async post(request, body, session) {
      const { req } = request.c;
      // The SDK refuses a client that leaves out either type, and many do.
      const headers = new Headers(req.raw.headers);
      headers.set("accept", "application/json, text/event-stream");
      const raw = new Request(req.url, { method: "POST", headers, signal: req.raw.signal });
      posts.set(raw, { request, session });
      const response = await handler.fetch(raw, { parsedBody: body });
      // The SDK says keep-alive, which would hold open a connection that its client asked us to close.
      response.headers.delete("connection");
      return response;
    },
    close: () => handler.close(),
  };
}
