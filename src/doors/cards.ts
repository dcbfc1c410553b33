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
import { agentOf, callerOf, inSight, noSuchAgent, type Visit } from "./http/request-context.ts";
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
export async function serveCard(visit: Visit): Promise<Response> {
  const { c, core, caller } = visit;
  const name = c.req.param("agent");
  if (name !== undefined && !core.roster.catalog.has(name)) throw noSuchAgent(name);
  if (name !== undefined && caller && !core.roster.config(name).public) agentOf(visit);

  // A version that we don't speak gets the card that lists those we do.
  const version = /^(0\.|$)/.test(askedVersion(c) || core.settings().config.cardVersion) ? "0.3" : "1.0";
  const { etag, body } = await (name === undefined
    ? gatewayEdition(visit, version)
    : editionOf(visit, await cardOf(visit, name), version));
  const headers = {
    etag,
    "cache-control": `${caller?.credential ? "private" : "public"}, max-age=30`,
    vary: "Authorization, A2A-Version",
  };
  if (c.req.header("if-none-match")?.includes(etag)) return new Response(null, { status: 304, headers });
  return new Response(body, { headers: { "content-type": "application/json", ...headers } });
}

async function gatewayEdition(visit: Visit, version: A2aVersion): Promise<Edition> {
  const catalog = await visit.core.roster.fullCatalog();
  const make = () => editionOf(visit, gatewayCard(visit, catalog), version);
  return gatewayEditions.of(catalog, [...viewpoint(visit), version], make);
}

async function editionOf(visit: Visit, card: JsonObject, version: A2aVersion): Promise<Edition> {
  const { kid } = visit.core.keyring.signer;
  const body = JSON.stringify(await signed(visit, card, version));
  return { etag: `"${await sha256(kid + version + JSON.stringify(card))}"`, body };
}

/** All that a card depends on beside the catalog. */
function viewpoint(visit: Visit): (string | undefined)[] {
  return [visit.caller && inSight(visit).key, visit.base, visit.core.keyring.signer.kid];
}

/** The card with every skill that the caller may use. */
export async function extendedCard(visit: Visit, version: A2aVersion): Promise<JsonObject> {
  if (!visit.core.settings().callers.cardSecurity) {
    throw new WaybillError("UNSUPPORTED_OPERATION", "No key is needed here, so the public card is complete. Use that.");
  }
  return signed(visit, await cardOf(visit, agentOf(visit)), version);
}

export function askedVersion({ req }: Context): string | undefined {
  return req.header("a2a-version") ?? req.query("A2A-Version");
}

/** A page of the agents that the caller may see, each with its state and, once it has answered, its card. */
export async function serveAgents(visit: Visit): Promise<Response> {
  const { admin } = callerOf(visit);
  const grants = inSight(visit);
  const { roster, pools } = visit.core;
  await roster.fullCatalog();
  const { catalog } = roster;
  const visible = roster.statuses().filter(({ name }) => grants.reveals(name) || roster.config(name).public);
  const cursor = visit.c.req.query("cursor");
  const size = visit.core.settings().config.limits.pageSize;
  const { entries, nextCursor } = pageOf(visible, { cursor, size, keyOf: ({ name }) => name });
  const cardFor = async ({ name }: { name: string }) => {
    const listing = catalog.get(name);
    return listing?.profile && signed(visit, agentCard(visit, listing), "1.0");
  };
  const facts = [...viewpoint(visit), entries[0]?.name];
  const cards = await agentPages.of(catalog, facts, () => Promise.all(entries.map(cardFor)));
  const agents = entries.map((listed, index) => {
    const status = { ...listed, ...pools.health(listed.name) };
    const { name, state } = status;
    const card = cards[index];
    // Why an agent is down names its inner address, which is the operator's business.
    return { ...(admin ? status : { name, state }), cardUrl: `${visit.base}/agents/${name}${CARD_PATH}`, card };
  });
  return json({ agents, nextCursor });
}

async function cardOf(visit: Visit, name: string | undefined): Promise<JsonObject> {
  if (name === undefined) return gatewayCard(visit, await visit.core.roster.fullCatalog());
  const listing = await visit.core.roster.listing(name).catch((error: unknown) => {
    // The cause may name an inner address, or hold what a child process wrote.
    const mayKnow = visit.caller?.grants.reveals(name);
    throw mayKnow ? error : new WaybillError("AGENT_UNREACHABLE", `${name} is down.`);
  });
  return agentCard(visit, listing);
}

function agentCard(visit: Visit, listing: Listing): JsonObject {
  return createCard({
    name: listing.name,
    profile: listing.profile ?? {},
    url: `${visit.base}/agents/${listing.name}/a2a`,
    skills: visibleOffers(visit, listing).map((offer) => ({ id: offer.id, offer })),
    gatewayId: visit.core.id,
    security: visit.core.settings().callers.cardSecurity,
  });
}

function gatewayCard(visit: Visit, catalog: Catalog): JsonObject {
  const offers = [...catalog.values()].flatMap((listing) => visibleOffers(visit, listing));
  return createCard({
    name: PRODUCT.name,
    profile: GATEWAY_PROFILE,
    url: `${visit.base}/a2a`,
    skills: offers.map((offer) => ({ id: offer.qualifiedName, offer })),
    gatewayId: visit.core.id,
    security: visit.core.settings().callers.cardSecurity,
  });
}

function visibleOffers(visit: Visit, listing: Listing): readonly Offer[] {
  if (visit.core.roster.config(listing.name).public) return listing.offers;
  return visit.caller ? inSight(visit).offersOf(listing) : [];
}

function signed({ core, base }: Visit, card: JsonObject, version: A2aVersion): Promise<JsonObject> {
  return signCard(card, {
    signer: core.keyring.signer,
    jwksUrl: `${base}/.well-known/jwks.json`,
    legacyFields: version === "0.3" ? legacyFieldsOf(card) : undefined,
  });
}
