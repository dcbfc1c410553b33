import type { Context } from "hono";
import * as z from "zod";
import { createCard } from "../../cards/card.ts";
import type { Catalog, Listing, Offer } from "../../cards/catalog.ts";
import { legacyFieldsOf } from "../../cards/legacy-card.ts";
import { signCard } from "../../cards/signature.ts";
import { Views } from "../../cards/views.ts";
import { CARD_PATH } from "../../protocol/a2a/card.ts";
import type { A2aVersion } from "../../protocol/a2a/versions.ts";
import { sha256 } from "../../protocol/encoding.ts";
import { WaybillError } from "../../protocol/errors.ts";
import type { JsonObject } from "../../protocol/json.ts";
import { PRODUCT } from "../../protocol/product.ts";
import type { Grants } from "../auth/callers/grants.ts";
import { sightOf } from "../auth/delegation-rights.ts";
import type { Keyring } from "../auth/keys/keyring.ts";
import type { Pools } from "../dispatch/pools/pools.ts";
import { agentOf, callerOf, noSuchAgent, type RequestContext, visibleGrants } from "./http/request-context.ts";
import { json } from "./http/respond.ts";
import type { Route } from "./http/route.ts";
import { pageOf } from "./mcp/lists/pages.ts";
import { textParam } from "./openapi/parameters.ts";
import { agentPage } from "./openapi/replies.ts";

const GATEWAY_PROFILE = {
  name: "Waybill",
  description: "One address for a team's agents and tools. It routes each message to the skill that it names.",
  version: PRODUCT.version,
};

export interface CardServices {
  keyring: Keyring;
  gatewayId: string;
}

/** Whom a card is made for. */
type CardViewer = Pick<RequestContext<CardServices>, "services" | "base" | "caller">;

export const agentListRoutes: Route<CardServices & { pools: Pools }>[] = [
  {
    method: "GET",
    path: "/agents",
    access: "caller",
    serve: serveAgents,
    doc: {
      id: "listAgents",
      summary: "The agents that the caller may see, with their cards",
      query: z.object({ cursor: textParam("The last page's nextCursor.") }),
      replies: { 200: ["One page. Only an admin gets more of an agent's status than its state.", agentPage] },
    },
  },
];

/** A card as it is sent. */
interface Edition {
  etag: string;
  body: string;
}

/** With thousands of skills, these take far longer to write and sign than to send. */
const gatewayEditions = new Views<Edition>(8);
const agentPages = new Views<(JsonObject | undefined)[]>(8);

/** One agent's card, or the gateway's own. Stock clients fetch it without a key, and get it less its skills. */
export async function serveCard(request: RequestContext<CardServices>): Promise<Response> {
  const { c, services, caller } = request;
  const name = c.req.param("agent");
  if (name !== undefined && !services.directory.catalog.has(name)) throw noSuchAgent(name);
  if (name !== undefined && caller && !services.directory.config(name).public) agentOf(request);

  // A version that we don't speak gets the card that lists those we do.
  const version = /^(0\.|$)/.test(askedVersion(c) || services.settings().config.cardVersion) ? "0.3" : "1.0";
  const { etag, body } = await (name === undefined
    ? gatewayEdition(request, version)
    : editionOf(request, await cardOf(request, name), version));
  const headers = {
    etag,
    "cache-control": `${caller?.credential ? "private" : "public"}, max-age=30`,
    vary: "Authorization, A2A-Version",
  };
  if (c.req.header("if-none-match")?.includes(etag)) return new Response(null, { status: 304, headers });
  return new Response(body, { headers: { "content-type": "application/json", ...headers } });
}

async function gatewayEdition(viewer: CardViewer, version: A2aVersion): Promise<Edition> {
  const catalog = await viewer.services.directory.fullCatalog();
  const make = () => editionOf(viewer, gatewayCard(viewer, catalog), version);
  return gatewayEditions.of(catalog, [...viewpoint(viewer), version], make);
}

async function editionOf(viewer: CardViewer, card: JsonObject, version: A2aVersion): Promise<Edition> {
  const { kid } = viewer.services.keyring.signer;
  const body = JSON.stringify(await signed(viewer, card, version));
  return { etag: `"${await sha256(kid + version + JSON.stringify(card))}"`, body };
}

/** All that a card depends on beside the catalog. */
function viewpoint(viewer: CardViewer): (string | undefined)[] {
  return [grantsOf(viewer)?.key, viewer.base, viewer.services.keyring.signer.kid];
}

/** The card with every skill that the caller may use. */
export async function extendedCard(
  viewer: CardViewer,
  agent: string | undefined,
  version: A2aVersion,
): Promise<JsonObject> {
  if (!viewer.services.settings().callers.cardSecurity) {
    throw new WaybillError("UNSUPPORTED_OPERATION", "No key is needed here, so the public card is complete. Use that.");
  }
  return signed(viewer, await cardOf(viewer, agent), version);
}

export function askedVersion({ req }: Context): string | undefined {
  return req.header("a2a-version") ?? req.query("A2A-Version");
}

/** A page of the agents that the caller may see, each with its state and, once it has answered, its card. */
async function serveAgents(request: RequestContext<CardServices & { pools: Pools }>): Promise<Response> {
  const { admin } = callerOf(request);
  const grants = visibleGrants(request);
  const { directory, pools } = request.services;
  await directory.fullCatalog();
  const { catalog } = directory;
  const visible = directory.statuses().filter(({ name }) => grants.reveals(name) || directory.config(name).public);
  const cursor = request.c.req.query("cursor");
  const size = request.services.settings().config.limits.pageSize;
  const { entries, nextCursor } = pageOf(visible, { cursor, size, keyOf: ({ name }) => name });
  const cardFor = async ({ name }: { name: string }) => {
    const listing = catalog.get(name);
    return listing?.profile && signed(request, agentCard(request, listing), "1.0");
  };
  const facts = [...viewpoint(request), entries[0]?.name];
  const cards = await agentPages.of(catalog, facts, () => Promise.all(entries.map(cardFor)));
  const agents = entries.map((listed, index) => {
    const status = { ...listed, ...pools.health(listed.name) };
    const { name, state } = status;
    const card = cards[index];
    // Why an agent is down names its inner address, which is the operator's business.
    return { ...(admin ? status : { name, state }), cardUrl: `${request.base}/agents/${name}${CARD_PATH}`, card };
  });
  return json({ agents, nextCursor });
}

async function cardOf(viewer: CardViewer, name: string | undefined): Promise<JsonObject> {
  if (name === undefined) return gatewayCard(viewer, await viewer.services.directory.fullCatalog());
  const listing = await viewer.services.directory.listing(name).catch((error: unknown) => {
    // The cause may name an inner address, or hold what a child process wrote.
    const mayKnow = viewer.caller?.grants.reveals(name);
    throw mayKnow ? error : new WaybillError("AGENT_UNREACHABLE", `${name} is down.`);
  });
  return agentCard(viewer, listing);
}

function agentCard(viewer: CardViewer, listing: Listing): JsonObject {
  return createCard({
    name: listing.name,
    profile: listing.profile ?? {},
    url: `${viewer.base}/agents/${listing.name}/a2a`,
    skills: visibleOffers(viewer, listing).map((offer) => ({ id: offer.id, offer })),
    gatewayId: viewer.services.gatewayId,
    security: viewer.services.settings().callers.cardSecurity,
  });
}

function gatewayCard(viewer: CardViewer, catalog: Catalog): JsonObject {
  const offers = [...catalog.values()].flatMap((listing) => visibleOffers(viewer, listing));
  return createCard({
    name: PRODUCT.name,
    profile: GATEWAY_PROFILE,
    url: `${viewer.base}/a2a`,
    skills: offers.map((offer) => ({ id: offer.qualifiedName, offer })),
    gatewayId: viewer.services.gatewayId,
    security: viewer.services.settings().callers.cardSecurity,
  });
}

function visibleOffers(viewer: CardViewer, listing: Listing): readonly Offer[] {
  if (viewer.services.directory.config(listing.name).public) return listing.offers;
  return grantsOf(viewer)?.offersOf(listing) ?? [];
}

function grantsOf({ services, caller }: CardViewer): Grants | undefined {
  return caller && sightOf(services.settings().config, caller);
}

function signed({ services, base }: CardViewer, card: JsonObject, version: A2aVersion): Promise<JsonObject> {
  return signCard(card, {
    signer: services.keyring.signer,
    jwksUrl: `${base}/.well-known/jwks.json`,
    legacyFields: version === "0.3" ? legacyFieldsOf(card) : undefined,
  });
}
