/** The best match for a text among the cards that a caller may use. */
import type { Catalog, Offer } from "../../cards/catalog.ts";
import type { Match } from "../../cards/ranker.ts";
import { search } from "../../cards/search.ts";
import type { Grants } from "../access/grants.ts";
import type { Roster } from "./roster.ts";

/** A score of this share of the best is as good as the best. */
const TIE = 0.95;

const candidates = new WeakMap<Catalog, WeakMap<Grants, Offer[]>>();

/** What a caller may not use takes no part, so it can neither win nor show in a score. */
export async function rankSkills(roster: Roster, grants: Grants, text: string): Promise<Match[]> {
  if (!text.trim()) return [];
  const catalog = await roster.fullCatalog();
  const known = candidates.get(catalog) ?? new WeakMap<Grants, Offer[]>();
  const offers = known.get(grants) ?? openOffers(roster, catalog, grants);
  candidates.set(catalog, known.set(grants, offers));
  return search(offers, text, (agent) => catalog.get(agent)?.profile?.description);
}

/** A member's skill is left out where the caller has it through a pool. */
function openOffers(roster: Roster, catalog: Catalog, grants: Grants): Offer[] {
  const below = (name: string): string[] =>
    (roster.catalog.has(name) && roster.config(name).pool?.flatMap((member) => [member, ...below(member)])) || [];
  const offers = [...catalog.values()].flatMap((listing) => grants.offersOf(listing));
  const pooled = new Set(offers.flatMap(({ agent, skill }) => below(agent).map((member) => `${member}/${skill.id}`)));
  return offers.filter(({ agent, id }) => !pooled.has(`${agent}/${id}`));
}

/**
 * The match to act on, if there is one. The default agent wins a tie with another, and is then no match.
 * `isClear` says that no other skill of the same agent is as good.
 */
export function bestMatch(ranking: Match[], fallback?: string): (Match & { isClear: boolean }) | undefined {
  const [best] = ranking;
  if (!best?.fits) return undefined;
  const rivals = ranking.filter((match) => match !== best && match.score >= best.score * TIE);
  const tied = new Set([best, ...rivals].map(({ offer }) => offer.agent));
  if (fallback !== undefined && tied.size > 1 && tied.has(fallback)) return undefined;
  return { ...best, isClear: !rivals.some(({ offer }) => offer.agent === best.offer.agent) };
}
