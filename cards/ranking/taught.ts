/** Scores tools by the earlier queries that led to them. */
import type { Bag } from "./features.ts";
import { eachTerm, type TermKind, wordsIn } from "./terms.ts";
import { rarity, saturated, type ToolIndex } from "./tool-index.ts";

/**
 * What lessons count for beside a card. It grows with the share of the tools that have any, or a few would crowd the
 * results of every other search, and with the share of the query that they cover, so that a repeat outweighs the cards.
 */
const WEIGHT = { least: 0.3, allTaught: 1.7, allCovered: 8 };
/** A word says a little more in a tool's only lesson than in one of ten. */
const DILUTION = { share: 0.3, lessons: 10 };
/** A tool without lessons hasn't shown that it lacks a word, so it counts for less towards that word's rarity. */
const UNTAUGHT_SHARE = 0.25;
const SIEVE_SIZE = 4096;

/** A tool's lessons. */
export interface Taught {
  count: number;
  /** Each is there as often as there are lessons that have it. */
  terms: Int32Array;
}

export function taughtBy(queries: readonly string[]): Taught {
  const terms = queries.flatMap((query) => {
    const own = new Set<number>();
    eachTerm(wordsIn(query), (term, kind) => isTaught(kind) && own.add(term));
    return [...own];
  });
  return { count: queries.length, terms: Int32Array.from(terms) };
}

/** The kinds of term that lessons keep. */
export function isTaught(kind: TermKind): boolean {
  return kind === "stem" || kind === "pair";
}

/** What lessons add to each tool's score in the index. `taught` has them by the tool's place there. */
export function lessonScores(taught: ReadonlyMap<number, Taught>, query: Bag, index: ToolIndex): Float64Array {
  const scores = new Float64Array(index.size);
  const covered = new Float64Array(index.size);
  const total = taught.size + UNTAUGHT_SHARE * (index.size - taught.size);
  let whole = 0;
  for (const [term, tools] of frequenciesOf(taught, query)) {
    const worth = (query.get(term) ?? 0) * Math.min(rarity(tools.size, total), rarity(index.count(term), index.size));
    whole += worth;
    tools.forEach((frequency, place) => {
      scores[place] = (scores[place] ?? 0) + worth * saturated(frequency);
      covered[place] = (covered[place] ?? 0) + worth;
    });
  }
  if (whole === 0) return scores;
  const weight = WEIGHT.least + (WEIGHT.allTaught * taught.size) / index.size;
  for (const place of taught.keys()) {
    scores[place] = (scores[place] ?? 0) * (weight + WEIGHT.allCovered * ((covered[place] ?? 0) / whole) ** 4);
  }
  return scores;
}

/** For each term of a query, its frequency in the lessons of each tool that has it. */
function frequenciesOf(taught: ReadonlyMap<number, Taught>, query: Bag): Map<number, Map<number, number>> {
  const found = new Map([...query.keys()].map((term) => [term, new Map<number, number>()]));
  // Nearly all terms are not in the query, and an array says so much faster than a Map.
  const sieve = new Uint8Array(SIEVE_SIZE);
  for (const term of query.keys()) sieve[term % SIEVE_SIZE] = 1;
  for (const [place, { count, terms }] of taught) {
    const each = 1 / (1 - DILUTION.share + (DILUTION.share * count) / DILUTION.lessons);
    for (let at = 0; at < terms.length; at++) {
      const term = terms[at] ?? 0;
      const tools = sieve[term % SIEVE_SIZE] ? found.get(term) : undefined;
      tools?.set(place, (tools.get(place) ?? 0) + each);
    }
  }
  return found;
}
