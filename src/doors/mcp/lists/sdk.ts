import { createMcpHandler } from "@modelcontextprotocol/server";
import type { Visit } from "../../http/request-context.ts";
import type { ClientSession } from "../sessions/session.ts";
import type { SharedSessions } from "../sessions/shared-sessions.ts";
import type { Inventory } from "./inventory.ts";
import { createServer } from "./methods.ts";
import type { Audience } from "./subscribers.ts";

/** The MCP SDK's handler, which has a server made for each request. */
export interface Sdk {
  post(visit: Visit, body: unknown, session: ClientSession | undefined): Promise<Response>;
  close(): Promise<void>;
}

export interface SdkOptions {
  inventory: Inventory;
  audience: Audience;
  shared(): SharedSessions | undefined;
}

export function createSdk({ inventory, audience, shared }: SdkOptions): Sdk {
  const posts = new WeakMap<Request, { visit: Visit; session: ClientSession | undefined }>();
  const handler = createMcpHandler(({ requestInfo, era }) => {
    const post = requestInfo && posts.get(requestInfo);
    if (!post) throw new Error("The SDK asks for a server outside of a request.");
    return createServer({ ...post, era, inventory, audience, shared: shared() });
  });
  return {
    async post(visit, body, session) {
      const { req } = visit.c;
      // The SDK refuses a client that leaves out either type, and many do.
      const headers = new Headers(req.raw.headers);
      headers.set("accept", "application/json, text/event-stream");
      const request = new Request(req.url, { method: "POST", headers, signal: req.raw.signal });
      posts.set(request, { visit, session });
      const response = await handler.fetch(request, { parsedBody: body });
      // The SDK says keep-alive, which would hold open a connection that its client asked us to close.
      response.headers.delete("connection");
      return response;
    },
    close: () => handler.close(),
  };
}
