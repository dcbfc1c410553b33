import { type Listing, type Offer, refuseWithheld, splitName } from "../../cards/catalog.ts";
import { didYouMean } from "../../cards/names.ts";
import { search } from "../../cards/search.ts";
import { type Part, textOf } from "../../protocol/a2a/model.ts";
import { WaybillError } from "../../protocol/errors.ts";
import type { Caller } from "../access/callers.ts";
import type { Config } from "../config/schema.ts";
import type { Roster } from "./roster.ts";

const MOST_NAMES_SHOWN = 10;

/** Where a task went, and why. Its owner sees this as `waybill/route`. */
export interface Route {
  agent: string;
  skill?: string;
  /** The caller named the skill, used the agent's own address, or left it to the `default` setting. */
  by: "skill" | "address" | "default";
}

/** Finds a skill by the name that it has at an address. One that the caller may not use looks like none. */
export async function findNamed(roster: Roster, { grants }: Caller, name: string, agent?: string): Promise<Offer> {
  const target = agent === undefined ? splitName(name) : { agent, skill: name };
  const known = roster.catalog.has(target.agent) && grants.reveals(target.agent) && target.skill !== undefined;
  const offer = known ? (await roster.listing(target.agent)).offer(target.skill ?? "") : undefined;
  if (offer && grants.covers(offer)) return offer;
  const withheld = (known && roster.catalog.get(target.agent)?.withheld) || [];
  refuseWithheld(
    withheld.filter((held) => grants.covers(held)),
    target.skill,
  );

  const listings = [...roster.catalog.values()].filter((listing) => agent === undefined || listing.name === agent);
  const offers = listings.flatMap((listing) => grants.offersOf(listing));
  const namesake = offers.find(({ id }) => id === name);
  const names = offers.map((candidate) => (agent === undefined ? candidate.qualifiedName : candidate.id));
  const hint = namesake ? ` Did you mean ${namesake.qualifiedName}?` : didYouMean(name, names) || choices(names);
  throw new WaybillError("UNKNOWN_SKILL", `There is no skill or tool ${JSON.stringify(name.slice(0, 128))}.${hint}`);
}

export interface Routing {
  roster: Roster;
  config: Config;
  caller: Caller;
  /** The agent at whose own address the message arrived. */
  agent: string | undefined;
  parts: Part[];
}

/** Routes a message that names no skill. */
export async function routeByContent({ roster, config, caller: { grants }, agent, parts }: Routing): Promise<Route> {
  const [only, another] = config.agents.keys();
  const fallback = config.default ?? (another === undefined ? only : undefined);
  const target = agent === undefined ? splitName(fallback ?? "") : { agent, skill: undefined };
  if (!roster.catalog.has(target.agent) || !grants.reveals(target.agent)) {
    const offers = [...roster.catalog.values()].flatMap((listing) => grants.offersOf(listing));
    const hint = choices(offers.map((offer) => offer.qualifiedName));
    throw new WaybillError("NO_ROUTE", `There is no default agent for you. Name a skill under waybill/skill.${hint}`);
  }
  const listing = await roster.listing(target.agent);
  const offer = chooseOffer(listing, grants.offersOf(listing), target.skill, parts);
  return { agent: target.agent, skill: offer?.id, by: agent === undefined ? "default" : "address" };
}

/**
 * Picks among some of an agent's offers: the one named, the only one, or the best match for the text.
 * An agent that takes free messages needs none, unless some of its skills are closed to the caller.
 */
export function chooseOffer(
  listing: Listing,
  open: readonly Offer[],
  name: string | undefined,
  parts: Part[],
): Offer | undefined {
  if (name !== undefined) {
    const named = listing.offer(name);
    if (named && open.includes(named)) return named;
    refuseWithheld(listing.withheld, name);
    throw new WaybillError("UNKNOWN_SKILL", `${listing.name} has no skill ${JSON.stringify(name)}.`);
  }
  if (listing.offers.length === 0) refuseWithheld(listing.withheld);
  if (open.length === listing.offers.length && open.some(({ skill }) => !skill.tool)) return undefined;
  if (open.length === 1) return open[0];
  const [best, second] = search(open, textOf(parts));
  if (best && best.score !== second?.score) return best.offer;
  const hint = choices(open.map(({ id }) => id));
  throw new WaybillError("UNKNOWN_SKILL", `Say which skill of ${listing.name} you mean, under waybill/skill.${hint}`);
}

function choices(names: string[]): string {
  const more = names.length > MOST_NAMES_SHOWN ? ` and ${names.length - MOST_NAMES_SHOWN} more` : "";
  return names.length > 0 ? ` There are ${names.slice(0, MOST_NAMES_SHOWN).join(", ")}${more}.` : "";
}
