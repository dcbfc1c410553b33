/** Combines what words, lessons and embeddings say of each tool, and picks the best. */
import { toolIndexOf } from "../../../cards/ranking/search.ts";
import { isTaught, lessonScores, type Taught } from "../../../cards/ranking/taught.ts";
import { termsOfQuery, wordsIn } from "../../../cards/ranking/terms.ts";
import type { View } from "./views.ts";

/** What the best match by words or by lessons is worth, where the whole range of similarities is worth 1. */
const WORTH = { words: 0.25, lessons: 0.6 };

interface Evidence {
  /** By the tool's name at the gateway's address. */
  lessons?: ReadonlyMap<string, Taught>;
  /** How much nearer each tool's embedding is to the query's than the average tool's. */
  similarities?: Float64Array;
}

/** The score of each tool, by its place in the view. A tool matches if its score is above 0. */
export async function scoresOf(view: View, query: string, { lessons, similarities }: Evidence): Promise<Float64Array> {
  const index = await toolIndexOf(view.offers);
  const words = wordsIn(query);
  const cards = index.score(termsOfQuery(words));

  const taught = new Map<number, Taught>();
  for (const [name, tool] of lessons ?? []) {
    const place = view.places.get(name);
    if (place !== undefined && tool.count > 0) taught.set(place, tool);
  }
  const learnt = taught.size > 0 ? lessonScores(taught, termsOfQuery(words, isTaught), index) : undefined;
  if (!similarities) return learnt ? add(cards, learnt, 1) : cards;

  // Neither BM25 nor a model's cosines have a fixed scale, so each is measured against its own best.
  const range = highest(similarities) + highest(similarities.map((similarity) => -similarity)) || 1;
  const best = highest(cards) || 1;
  add(similarities, cards, (range * WORTH.words) / best);
  return learnt ? add(similarities, learnt, (range * WORTH.lessons) / Math.max(best, highest(learnt))) : similarities;
}

export function highest(scores: Float64Array): number {
  let most = 0;
  for (let at = 0; at < scores.length; at++) most = Math.max(most, scores[at] ?? 0);
  return most;
}

function add(sums: Float64Array, scores: Float64Array, weight: number): Float64Array {
  for (let at = 0; at < sums.length; at++) sums[at] = (sums[at] ?? 0) + weight * (scores[at] ?? 0);
  return sums;
}

/** The places of the best matches, best first, and how many match in all. Only those few are ever sorted. */
export function bestOf(scores: Float64Array, limit: number): { places: number[]; total: number } {
  const best: { place: number; score: number }[] = [];
  let total = 0;
  let least = 0;
  for (let place = 0; place < scores.length; place++) {
    const score = scores[place] ?? 0;
    if (score > 0) total++;
    if (!(score > least)) continue;
    best.splice(best.findLastIndex((other) => other.score >= score) + 1, 0, { place, score });
    if (best.length > limit) best.pop();
    least = best[limit - 1]?.score ?? 0;
  }
  return { places: best.map(({ place }) => place), total };
}
