import { type ListToolsResult, Server } from "@modelcontextprotocol/server";
import { CfWorkerJsonSchemaValidator } from "@modelcontextprotocol/server/validators/cf-worker";
import { PRODUCT } from "../../../protocol/product.ts";
import { agentOf, callerOf, type Visit } from "../visit.ts";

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
