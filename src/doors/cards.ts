import type { Context } from "hono";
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
import { agentOf, callerOf, noSuchAgent, type RequestContext, visibleGrants } from "./http/request-context.ts";
import { json } from "./http/respond.ts";
import { pageOf } from "./mcp/lists/pages.ts";

const GATEWAY_PROFILE = {
  name: "Waybill",
  description: "One address for a team's agents and tools. It routes each message to the skill that it names.",
  version: PRODUCT.version,
};

/** A card as it is sent. */
interface Edition {
  etag: string;
  body: string;
}

/** With thousands of skills, these take far longer to write and sign than to send. */
const gatewayEditions = new Views<Promise<Edition>>(8);
const agentPages = new Views<Promise<(JsonObject | undefined)[]>>(8);

/** One agent's card, or the gateway's own. Stock clients fetch it without a key, and get it less its skills. */
export async function serveCard(request: RequestContext): Promise<Response> {
  const { c, core, caller } = request;
  const name = c.req.param("agent");
  if (name !== undefined && !core.directory.catalog.has(name)) throw noSuchAgent(name);
  if (name !== undefined && caller && !core.directory.config(name).public) agentOf(request);

  // A version that we don't speak gets the card that lists those we do.
  const version = /^(0\.|$)/.test(askedVersion(c) || core.settings().config.cardVersion) ? "0.3" : "1.0";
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

async function gatewayEdition(request: RequestContext, version: A2aVersion): Promise<Edition> {
  const catalog = await request.core.directory.fullCatalog();
  const make = () => editionOf(request, gatewayCard(request, catalog), version);
  return gatewayEditions.of(catalog, [...viewpoint(request), version], make);
}

async function editionOf(request: RequestContext, card: JsonObject, version: A2aVersion): Promise<Edition> {
  const { kid } = request.core.keyring.signer;
  const body = JSON.stringify(await signed(request, card, version));
  return { etag: `"${await sha256(kid + version + JSON.stringify(card))}"`, body };
}

/** All that a card depends on beside the catalog. */
function viewpoint(request: RequestContext): (string | undefined)[] {
  return [request.caller && visibleGrants(request).key, request.base, request.core.keyring.signer.kid];
}

/** The card with every skill that the caller may use. */
export async function extendedCard(request: RequestContext, version: A2aVersion): Promise<JsonObject> {
  if (!request.core.settings().callers.cardSecurity) {
    throw new WaybillError("UNSUPPORTED_OPERATION", "No key is needed here, so the public card is complete. Use that.");
  }
  return signed(request, await cardOf(request, agentOf(request)), version);
}

export function askedVersion({ req }: Context): string | undefined {
  return req.header("a2a-version") ?? req.query("A2A-Version");
}

/** A page of the agents that the caller may see, each with its state and, once it has answered, its card. */
export async function serveAgents(request: RequestContext): Promise<Response> {
  const { admin } = callerOf(request);
  const grants = visibleGrants(request);
  const { directory, pools } = request.core;
  await directory.fullCatalog();
  const { catalog } = directory;
  const visible = directory.statuses().filter(({ name }) => grants.reveals(name) || directory.config(name).public);
  const cursor = request.c.req.query("cursor");
  const size = request.core.settings().config.limits.pageSize;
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

async function cardOf(request: RequestContext, name: string | undefined): Promise<JsonObject> {
  if (name === undefined) return gatewayCard(request, await request.core.directory.fullCatalog());
  const listing = await request.core.directory.listing(name).catch((error: unknown) => {
    // The cause may name an inner address, or hold what a child process wrote.
    const mayKnow = request.caller?.grants.reveals(name);
    throw mayKnow ? error : new WaybillError("AGENT_UNREACHABLE", `${name} is down.`);
  });
  return agentCard(request, listing);
}

function agentCard(request: RequestContext, listing: Listing): JsonObject {
  return createCard({
    name: listing.name,
    profile: listing.profile ?? {},
    url: `${request.base}/agents/${listing.name}/a2a`,
    skills: visibleOffers(request, listing).map((offer) => ({ id: offer.id, offer })),
    gatewayId: request.core.id,
    security: request.core.settings().callers.cardSecurity,
  });
}

function gatewayCard(request: RequestContext, catalog: Catalog): JsonObject {
  const offers = [...catalog.values()].flatMap((listing) => visibleOffers(request, listing));
  return createCard({
    name: PRODUCT.name,
    profile: GATEWAY_PROFILE,
    url: `${request.base}/a2a`,
    skills: offers.map((offer) => ({ id: offer.qualifiedName, offer })),
    gatewayId: request.core.id,
    security: request.core.settings().callers.cardSecurity,
  });
}

function visibleOffers(request: RequestContext, listing: Listing): readonly Offer[] {
  if (request.core.directory.config(listing.name).public) return listing.offers;
  return request.caller ? visibleGrants(request).offersOf(listing) : [];
}

function signed({ core, base }: RequestContext, card: JsonObject, version: A2aVersion): Promise<JsonObject> {
  return signCard(card, {
    signer: core.keyring.signer,
    jwksUrl: `${base}/.well-known/jwks.json`,
    legacyFields: version === "0.3" ? legacyFieldsOf(card) : undefined,
  });
}
