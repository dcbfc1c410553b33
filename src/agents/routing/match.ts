/** The best match for a text among the cards that a caller may use. */
import type { Catalog, Offer } from "../../../cards/catalog.ts";
import type { Match } from "../../../cards/ranking/ranker.ts";
import { search } from "../../../cards/ranking/search.ts";
import type { Grants } from "../../auth/callers/grants.ts";
import type { Config } from "../../config/schema.ts";
import type { Roster } from "../directory.ts";
import { shortlist } from "./choice.ts";
import type { Meaning } from "./semantic-router.ts";

/** A score of this share of the best is as good as the best. Cosines of embeddings lie close together. */
const TIE = { match: 0.95, embeddings: 0.99 };

const candidates = new WeakMap<Catalog, WeakMap<Grants, Offer[]>>();

export interface Matching {
  roster: Roster;
  config: Config;
  meaning?: Meaning;
  caller: { grants: Grants };
}

export interface Verdict {
  ranking: Match[];
  match?: { offer: Offer; by: "match" | "embeddings" | "model"; score?: number; isClear: boolean };
}

/** By meaning where that is configured and answers, and else by words. `fallback` is the default agent. */
export async function findMatch(matching: Matching, text: string, fallback?: string): Promise<Verdict> {
  const { roster, config, meaning, caller } = matching;
  const byWords = async () => bestOf(await rankSkills(roster, caller.grants, text), "match", fallback);
  const { embeddings, model, candidates: most } = config.routing;
  if (!meaning || !(embeddings || model) || !text.trim()) return byWords();

  const catalog = await roster.fullCatalog();
  const offers = offersFor(roster, catalog, caller.grants);
  if (offers.length === 0) return { ranking: [] };
  const near = await meaning.rank(offers, text, catalog);
  if (!model) return near ? bestOf(near, "embeddings", fallback) : byWords();

  const ranking = near ?? (await rankSkills(roster, caller.grants, text));
  const fitting = near?.filter(({ fits }) => fits).map(({ offer }) => offer);
  const choice = await meaning.choose(fitting?.slice(0, most) ?? shortlist(ranking, offers, most), text, catalog);
  if (!choice) return byWords();
  return { ranking, match: choice.offer && { offer: choice.offer, by: "model", isClear: true } };
}

/** Ranks by words. */
export async function rankSkills(roster: Roster, grants: Grants, text: string): Promise<Match[]> {
  if (!text.trim()) return [];
  const catalog = await roster.fullCatalog();
  return search(offersFor(roster, catalog, grants), text, (agent) => catalog.get(agent)?.profile?.description);
}

/** What a caller may not use takes no part, so it can neither win nor show in a score. */
function offersFor(roster: Roster, catalog: Catalog, grants: Grants): Offer[] {
  const known = candidates.get(catalog) ?? new WeakMap<Grants, Offer[]>();
  const offers = known.get(grants) ?? openOffers(roster, catalog, grants);
  candidates.set(catalog, known.set(grants, offers));
  return offers;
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
function bestOf(ranking: Match[], by: keyof typeof TIE, fallback: string | undefined): Verdict {
  const [best] = ranking;
  if (!best?.fits) return { ranking };
  const rivals = ranking.filter((match) => match !== best && match.score >= best.score * TIE[by]);
  const tied = new Set([best, ...rivals].map(({ offer }) => offer.agent));
  if (fallback !== undefined && tied.size > 1 && tied.has(fallback)) return { ranking };
  return { ranking, match: { ...best, by, isClear: !rivals.some(({ offer }) => offer.agent === best.offer.agent) } };
}
