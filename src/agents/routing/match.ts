/** The best match for a text among the cards that a caller may use. */
import type { Catalog, Offer } from "../../../cards/catalog.ts";
import type { Match } from "../../../cards/ranking/ranker.ts";
import { search } from "../../../cards/ranking/search.ts";
import type { Grants } from "../../auth/callers/grants.ts";
import type { Config } from "../../config/schema.ts";
import type { AgentDirectory } from "../directory.ts";
import { shortlist } from "./choice.ts";
import type { SemanticRouter } from "./semantic-router.ts";

/** A score of at least this share of the best is a tie. Cosines of embeddings lie close together. */
const TIE = { match: 0.95, embeddings: 0.99 };

const offerCache = new WeakMap<Catalog, WeakMap<Grants, Offer[]>>();

export interface MatchOptions {
  directory: AgentDirectory;
  config: Config;
  semanticRouter?: SemanticRouter;
  caller: { grants: Grants };
}

export interface MatchResult {
  ranking: Match[];
  match?: { offer: Offer; by: "match" | "embeddings" | "model"; score?: number; isClear: boolean };
}

/** Matches with the semantic router if it is configured and answers, else by words. `fallback` is the default agent. */
export async function findMatch(options: MatchOptions, text: string, fallback?: string): Promise<MatchResult> {
  const { directory, config, semanticRouter, caller } = options;
  const byWords = await rankSkills(directory, caller.grants, text);
  const { embeddings, model, candidates: most } = config.routing;
  if (!semanticRouter || !(embeddings || model) || !text.trim()) return bestOf(byWords, "match", fallback);

  const catalog = await directory.fullCatalog();
  const offers = offersFor(directory, catalog, caller.grants);
  if (offers.length === 0) return { ranking: [] };
  const near = await semanticRouter.rank(offers, text, catalog, byWords);
  const ranking = near ?? byWords;
  if (!model) return bestOf(ranking, near ? "embeddings" : "match", fallback);

  const fitting = near?.filter(({ fits }) => fits).map(({ offer }) => offer);
  const choice = await semanticRouter.choose(
    fitting?.slice(0, most) ?? shortlist(ranking, offers, most),
    text,
    catalog,
  );
  if (!choice) return bestOf(byWords, "match", fallback);
  return { ranking, match: choice.offer && { offer: choice.offer, by: "model", isClear: true } };
}

/** Ranks by words. */
export async function rankSkills(directory: AgentDirectory, grants: Grants, text: string): Promise<Match[]> {
  if (!text.trim()) return [];
  const catalog = await directory.fullCatalog();
  return search(offersFor(directory, catalog, grants), text, (agent) => catalog.get(agent)?.profile?.description);
}

/** The offers that a caller may use. Others are left out before ranking, so they can't win or affect a score. */
function offersFor(directory: AgentDirectory, catalog: Catalog, grants: Grants): Offer[] {
  const known = offerCache.get(catalog) ?? new WeakMap<Grants, Offer[]>();
  const offers = known.get(grants) ?? openOffers(directory, catalog, grants);
  offerCache.set(catalog, known.set(grants, offers));
  return offers;
}

/** A member's skill is left out where the caller has it through a pool. */
function openOffers(directory: AgentDirectory, catalog: Catalog, grants: Grants): Offer[] {
  const below = (name: string): string[] =>
    (directory.catalog.has(name) && directory.config(name).pool?.flatMap((member) => [member, ...below(member)])) || [];
  const offers = [...catalog.values()].flatMap((listing) => grants.offersOf(listing));
  const pooled = new Set(offers.flatMap(({ agent, skill }) => below(agent).map((member) => `${member}/${skill.id}`)));
  return offers.filter(({ agent, id }) => !pooled.has(`${agent}/${id}`));
}

/**
 * The match to act on, if there is one. The default agent wins a tie with another, and is then no match.
 * `isClear` says that no other skill of the same agent is as good.
 */
function bestOf(ranking: Match[], by: keyof typeof TIE, fallback: string | undefined): MatchResult {
  const [best] = ranking;
  if (!best?.fits) return { ranking };
  const rivals = ranking.filter((match) => match !== best && match.score >= best.score * TIE[by]);
  const tied = new Set([best, ...rivals].map(({ offer }) => offer.agent));
  if (fallback !== undefined && tied.size > 1 && tied.has(fallback)) return { ranking };
  return { ranking, match: { ...best, by, isClear: !rivals.some(({ offer }) => offer.agent === best.offer.agent) } };
}
