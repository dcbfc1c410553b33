import { ProtocolError, Server } from "@modelcontextprotocol/server";
import { CfWorkerJsonSchemaValidator } from "@modelcontextprotocol/server/validators/cf-worker";
import * as z from "zod";
import { type Listing, type Offer, offerIn, splitName } from "../../../../cards/catalog.ts";
import { Views } from "../../../../cards/views.ts";
import { WaybillError } from "../../../../protocol/errors.ts";
import { type JsonObject, valueAt } from "../../../../protocol/json.ts";
import { usesApps, withPagesRenamed } from "../../../../protocol/mcp/apps.ts";
import type { Tool } from "../../../../protocol/mcp/tool.ts";
import { ENVELOPE } from "../../../../protocol/mcp/versions.ts";
import { KEY } from "../../../../protocol/metadata.ts";
import { PRODUCT } from "../../../../protocol/product.ts";
import { publicError } from "../../http/request-context.ts";
import { pageAliases, pageGuard } from "../apps/tools.ts";
import { toMcpError } from "../errors.ts";
import { isFromGateway, listedOutputSchema, mayPreview } from "../preview-size.ts";
import type { McpRequest } from "../services.ts";
import type { ClientSession, Sessions } from "../sessions/session.ts";
import { listedTools } from "../tools/own-tools.ts";
import { subscribe } from "./changes/streams.ts";
import type { Subscribers } from "./changes/subscribers.ts";
import type { Digits } from "./digits.ts";
import { instructionsOf } from "./instructions.ts";
import { type Inventory, type ListKind, PROMPTS, RESOURCES, TEMPLATES } from "./inventory.ts";
import { promptWithOwnLinks } from "./links.ts";
import { pageOf } from "./pages.ts";
import { findPrompt, mergePrompts, promptForVersion } from "./prompts.ts";
import { type ListRequest, relay } from "./relay.ts";
import { locate, mergeResources, readResource } from "./resources.ts";
import { capabilitiesOf, Scope } from "./scope.ts";

const jsonSchemaValidator = new CfWorkerJsonSchemaValidator();

// The SDK's own schemas would drop the fields that they don't know.
const paged = z.looseObject({ cursor: z.string().optional() });
const named = z.looseObject({ name: z.string() });
const located = z.looseObject({ uri: z.string() });
const completing = z.looseObject({
  ref: z.discriminatedUnion("type", [
    named.extend({ type: z.literal("ref/prompt") }),
    located.extend({ type: z.literal("ref/resource") }),
  ]),
});

/** The state that all requests share. */
export interface ListState {
  inventory: Inventory;
  subscribers: Subscribers;
  sessions: Sessions;
}

/** One message that the SDK serves. */
export interface Post {
  request: McpRequest;
  session: ClientSession | undefined;
  method: unknown;
  /** As they came. The SDK's copy has lost the digits of its numbers. */
  params: unknown;
  digits: Digits;
}

interface ServerOptions extends ListState, Post {
  era: "modern" | "legacy";
}

/** Serves a method even if its capability is not declared, as the server behind it may. */
class RelayingServer extends Server {
  protected override assertRequestHandlerCapability(): void {}
}

/** The SDK's server for one request, with a method for each capability that it declares. */
export async function createServer(options: ServerOptions): Promise<Server> {
  const { request, session, digits, era, inventory, subscribers, sessions } = options;
  const declared =
    options.method === "initialize"
      ? valueAt(options.params, ["capabilities"])
      : (session?.capabilities ?? valueAt(options.params, ["_meta", ENVELOPE.capabilities]));
  const scope = new Scope(request, declared);
  await scope.settle();
  const capabilities = capabilitiesOf(scope, era);
  // A preview's link is a resource.
  if (mayPreview(request)) capabilities.resources ??= {};
  const isGreeting = options.method === "initialize" || options.method === "server/discover";
  const instructions = isGreeting ? instructionsOf(scope) : undefined;
  const inputRequired = { legacyShim: false };
  const server = new RelayingServer(PRODUCT, { capabilities, instructions, jsonSchemaValidator, inputRequired });

  function serve<T>(
    method: string,
    params: z.ZodType<T>,
    answer: (listRequest: ListRequest, params: T) => Promise<JsonObject>,
  ) {
    server.setRequestHandler(method, { params }, (given, { mcpReq: rpc }) =>
      answer({ scope, inventory, rpc }, params.parse(options.params ?? {})).then(
        (result) => digits.result(result),
        (error: unknown) => {
          if (rpc.signal.aborted) throw error;
          const { code, message, data } = toMcpError(publicError(request, error));
          throw new ProtocolError(code, message, Object.assign({ uri: valueAt(given, ["uri"]) }, data));
        },
      ),
    );
  }

  serve("tools/list", paged, (_, { cursor }) => listTools(request, scope, cursor));
  if (capabilities.prompts) {
    serve(PROMPTS.method, paged, (listRequest, params) => list(listRequest, PROMPTS, params));
    serve("prompts/get", named, async (listRequest, params) => {
      const { agent, name } = findPrompt(scope, params.name);
      const given = await relay(listRequest, agent, { ...params, name });
      const prompt = await promptWithOwnLinks(given, agent, listRequest);
      return session ? promptForVersion(prompt, session.version) : prompt;
    });
  }
  if (capabilities.resources) {
    for (const kind of [RESOURCES, TEMPLATES])
      serve(kind.method, paged, (listRequest, params) => list(listRequest, kind, params));
    serve("resources/read", located, readResource);
  }
  if (capabilities.resources?.subscribe && era === "legacy") {
    serve("resources/subscribe", located, async ({ rpc: { signal } }, { uri }) => {
      if (!session) throw new WaybillError("INVALID_REQUEST", "Subscribing needs the Mcp-Session-Id from initialize.");
      const source = await subscribe({ scope, inventory, subscribers, signal }, session.id, uri);
      await sessions.subscribed?.(session.id, uri, source);
      return {};
    });
    serve("resources/unsubscribe", located, async (_, { uri }) => {
      if (!session) return {};
      subscribers.unsubscribe(session.id, uri);
      await sessions.unsubscribed?.(session.id, uri);
      return {};
    });
  }
  const mayComplete = scope.agent !== undefined && (capabilities.prompts || capabilities.resources);
  if (capabilities.completions || mayComplete) serve("completion/complete", completing, complete);
  return server;
}

/** Caches the agents' tools for the most recently used sets of grants. */
const toolLists = new Views<Tool[]>(32);

async function listTools(request: McpRequest, scope: Scope, cursor: string | undefined) {
  const { services, grants, agent, era, isHost } = scope;
  const { config } = services.settings();
  // Only another gateway has a use for `via`, and anyone else gets a server's tools as they are.
  const isGateway = isFromGateway(request);
  const shown = (tool: Tool, via: string[] = []) => (isGateway ? withVia(tool, [...via, services.gatewayId]) : tool);
  const toolOf = (offer: Offer) => shown(agent === undefined ? mergedTool(offer, scope) : offer.tool, offer.skill.via);
  const toolsOf = (listings: Listing[]) => [
    ...listings.flatMap((listing) => scope.offersOf(listing).map((offer) => toolOf(offerIn(era, offer)))),
    ...(isHost ? pageAliases(scope) : []).map(({ tool, via }) => shown(tool, via)),
  ];
  const { catalog } = scope;
  const own = agent === undefined ? undefined : catalog.get(agent);
  const theirs =
    agent === undefined
      ? await toolLists.of(catalog, [grants.key, isGateway, era, isHost], () => toolsOf([...catalog.values()]))
      : toolsOf([own?.profile ? own : await services.directory.listing(agent)]);
  const size = config.limits.pageSize;
  const { entries, nextCursor } = pageOf(listedTools(request, theirs), { cursor, size, keyOf: ({ name }) => name });
  const forPages = pageGuard(scope);
  // This comes after the cache, whose lists serve addresses with and without previews.
  const guard = (tool: Tool): Tool => {
    const isListedWhole =
      (isHost && usesApps(tool)) ||
      listedOutputSchema(request, agent ?? splitName(tool.name).agent, tool) === tool.outputSchema;
    return forPages(isListedWhole ? tool : { ...tool, outputSchema: undefined });
  };
  if (!isGateway) return { tools: entries.map(guard), nextCursor };
  // Our own tools have come through this gateway alone.
  const marked = new Set(theirs);
  const tools = entries.map((tool) => (marked.has(tool) ? tool : shown(tool)));
  return { tools: tools.map(guard), nextCursor };
}

/** A tool as `/mcp` lists it. */
function mergedTool({ agent, tool, qualifiedName }: Offer, { pages }: Scope): Tool {
  return withPagesRenamed({ ...tool, name: qualifiedName }, (uri) => pages.uriOf({ agent, uri }));
}

function withVia(tool: Tool, via: string[]): Tool {
  return { ...tool, _meta: { ...tool._meta, [KEY.via]: via } };
}

/** Relays the pages of one agent's list, if the caller may see all of it. Otherwise pages through the merged lists. */
async function list(listRequest: ListRequest, kind: ListKind, params: z.infer<typeof paged>): Promise<JsonObject> {
  const { scope, inventory } = listRequest;
  if (scope.agent !== undefined && scope.providers(kind.feature).length > 0)
    return relay(listRequest, scope.agent, params);
  const { cursor } = params;
  const lists = await inventory.gather(scope, kind, cursor ? "recent" : "fresh");
  const all = kind === PROMPTS ? mergePrompts(lists) : mergeResources(scope, lists, kind.key);
  const size = scope.services.settings().config.limits.pageSize;
  const { entries, nextCursor } = pageOf(all, { cursor, size, keyOf: (entry) => String(entry[kind.key]) });
  return { [kind.field]: entries, nextCursor };
}

async function complete(listRequest: ListRequest, params: z.infer<typeof completing>): Promise<JsonObject> {
  const { ref } = params;
  const [found] =
    ref.type === "ref/prompt" ? [findPrompt(listRequest.scope, ref.name)] : await locate(listRequest, ref.uri);
  const { scope } = listRequest;
  if (!found || (scope.agent === undefined && !scope.providers("completions").includes(found.agent)))
    return { completion: { values: [] } };
  const { agent, ...own } = found;
  return relay(listRequest, agent, { ...params, ref: { ...ref, ...own } });
}
