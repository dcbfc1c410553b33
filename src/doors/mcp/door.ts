import { createMcpHandler } from "@modelcontextprotocol/server";
import { isObject } from "../../../protocol/json.ts";
import { idOf, parseRequest } from "../../../protocol/jsonrpc.ts";
import { readJson } from "../body.ts";
import { agentOf, callerOf, type Door, expectMethod, publicError, type Visit } from "../visit.ts";
import { serveCall } from "./call.ts";
import { eraOfCall } from "./envelope.ts";
import { refuse } from "./errors.ts";
import { createServer } from "./server.ts";

/** MCP over Streamable HTTP, in both eras. */
export function createMcpDoor(): Door & { close(): Promise<void> } {
  const visits = new WeakMap<Request, Visit>();
  const sdk = createMcpHandler(({ requestInfo }) => {
    const visit = requestInfo && visits.get(requestInfo);
    if (!visit) throw new Error("The SDK asks for a server outside of a request.");
    return createServer(visit);
  });

  return {
    async serve(visit) {
      const { req } = visit.c;
      callerOf(visit);
      agentOf(visit);
      expectMethod(visit.c, "POST");
      const body = await readJson(visit);
      try {
        if (isObject(body) && body.method === "tools/call") {
          const { id, params } = parseRequest(body);
          const era = eraOfCall(req, params);
          if (era && id !== undefined) return await serveCall(visit, { id, params, era });
        }
        const headers = new Headers(req.raw.headers);
        headers.set("accept", "application/json, text/event-stream");
        const request = new Request(req.url, { method: "POST", headers, signal: req.raw.signal });
        visits.set(request, visit);
        return await sdk.fetch(request, { parsedBody: body });
      } catch (error) {
        return refuse(publicError(visit, error), idOf(body));
      }
    },
    refuse: (error) => refuse(error, null),
    close: () => sdk.close(),
  };
}
