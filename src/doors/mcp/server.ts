import { createMcpHandler, type ListToolsResult, Server } from "@modelcontextprotocol/server";
import { CfWorkerJsonSchemaValidator } from "@modelcontextprotocol/server/validators/cf-worker";
import { PRODUCT } from "../../../protocol/product.ts";
import { agentOf, callerOf, type Visit } from "../visit.ts";
import type { ClientSession } from "./session.ts";

const jsonSchemaValidator = new CfWorkerJsonSchemaValidator();

/** The SDK's server for one request: negotiation and lists. */
export function createServer(visit: Visit): Server {
  const { roster } = visit.core;
  const { grants } = callerOf(visit);
  const agent = agentOf(visit);
  const instructions = agent && roster.catalog.get(agent)?.profile?.mcp?.instructions;
  const server = new Server(PRODUCT, { capabilities: { tools: {} }, instructions, jsonSchemaValidator });

  server.setRequestHandler("tools/list", async () => {
    const listings = agent === undefined ? [...(await roster.fullCatalog()).values()] : [await roster.listing(agent)];
    const offers = listings.flatMap((listing) => grants.offersOf(listing));
    const tools = offers.map(({ tool, qualifiedName }) =>
      agent === undefined ? { ...tool, name: qualifiedName } : tool,
    );
    return { tools } as ListToolsResult;
  });
  return server;
}

export function createLists() {
  const visits = new WeakMap<Request, Visit>();
  const sdk = createMcpHandler(({ requestInfo }) => {
    const visit = requestInfo && visits.get(requestInfo);
    if (!visit) throw new Error("The SDK asks for a server outside of a request.");
    return createServer(visit);
  });
  return {
    post(visit: Visit, body: unknown, _session?: ClientSession): Promise<Response> {
      const { req } = visit.c;
      const headers = new Headers(req.raw.headers);
      headers.set("accept", "application/json, text/event-stream");
      const request = new Request(req.url, { method: "POST", headers, signal: req.raw.signal });
      visits.set(request, visit);
      return sdk.fetch(request, { parsedBody: body });
    },
    listen: (_visit: Visit, _session: ClientSession): Response => new Response(null, { status: 405 }),
    end(_session: ClientSession): void {},
    close: (): Promise<void> => sdk.close(),
  };
}
