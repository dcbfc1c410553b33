import type { Offer } from "./catalog.ts";

function wordsOf(text: string): Set<string> {
  return new Set(text.toLowerCase().match(/[\p{L}\p{N}]+/gu));
}

/** The offers that share words with a text, best first. A word counts for more the fewer offers have it. */
export function search(offers: readonly Offer[], text: string): { offer: Offer; score: number }[] {
  const described = offers.map((offer) => {
    const { name, description, tags, examples = [] } = offer.skill;
    return { offer, score: 0, words: wordsOf([offer.id, name, description, ...tags, ...examples].join(" ")) };
  });
  for (const word of wordsOf(text.slice(0, 2000))) {
    const having = described.filter(({ words }) => words.has(word));
    for (const entry of having) entry.score += 1 / having.length;
  }
  return described
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score)
    .map(({ offer, score }) => ({ offer, score }));
}
