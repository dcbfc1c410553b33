/** Learns from cards which texts belong to which skill and agent. docs/routing.md has the method and its figures. */
import type { Offer } from "../catalog.ts";
import { type Bag, bagOfSubject, bagOfWords, type Vector, Vocabulary } from "./features.ts";
import { centroid, ModelTable, trainSvm } from "./linear.ts";
import { wordsOf } from "./words.ts";

/** Only the start and the end of a long text are read, since that is where people say what they want. */
const READ = { head: 400, tail: 200 };
/** The score of a request with more words is boosted, since the extra words dilute it. */
const USUAL_WORDS = 14;
const MAX_EXAMPLES = 32;
/** How much of a score is for the agent as a whole. */
const AGENT_SHARE = 0.4;
/** Training takes models × texts steps. Above this many, skills are ranked by cosine. */
const MAX_TRAINING = 1_000_000;
/** The lowest score that fits. Examples raise the scores of all texts, so it grows with their number, up to ten. */
const FIT = { bare: 0.045, withExamples: 0.215, examples: 10 };

export interface Match {
  offer: Offer;
  /** About 1 for one of the skill's own examples, and 0 for a text that has nothing in common with its card. */
  score: number;
  /** Whether the score is enough to act on. */
  fits: boolean;
}

export type Ranker = (text: string) => Match[];

/** Returns an agent's description. With it, a ranker is trained, and scores the agent as well as the skill. */
export type Descriptions = (agent: string) => string | undefined;

/** An offer, the indexes of its two models, and the lowest score that fits it. */
interface RankedEntry {
  offer: Offer;
  skill: number;
  agent: number;
  threshold: number;
}

function bagsOf({ id, skill: { name, description, tags, examples = [] } }: Offer): Bag[] {
  const title = `${id} ${name}`.slice(0, READ.head).replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2");
  return [
    bagOfSubject(`${title} ${tags.join(" ").slice(0, READ.head)} ${description.slice(0, READ.head)}`),
    ...examples.slice(0, MAX_EXAMPLES).map((example) => bagOfWords(wordsOf(excerpt(example)))),
  ];
}

function excerpt(text: string): string {
  return text.length > READ.head + READ.tail ? `${text.slice(0, READ.head)} ${text.slice(-READ.tail)}` : text;
}

/** Yields after each small step, so that the caller can let other work run. */
export function* buildRanker(offers: readonly Offer[], describe?: Descriptions): Generator<void, Ranker> {
  const vocabulary = new Vocabulary();
  const subjectOf = (agent: string) => bagOfSubject(`${agent} ${excerpt(describe?.(agent) ?? "")}`);
  const agents = new Map(describe ? offers.map(({ agent }): [string, Vector[]] => [agent, []]) : []);
  for (const agent of agents.keys()) yield vocabulary.add(subjectOf(agent));
  for (const offer of offers) {
    for (const bag of bagsOf(offer)) yield vocabulary.add(bag);
  }

  for (const [agent, texts] of agents) {
    texts.push(vocabulary.vector(subjectOf(agent)));
    yield;
  }
  const skills: { offer: Offer; texts: Vector[] }[] = [];
  for (const offer of offers) {
    const texts = bagsOf(offer).map((bag) => vocabulary.vector(bag));
    agents.get(offer.agent)?.push(...texts);
    skills.push({ offer, texts });
    yield;
  }

  const models = new ModelTable(vocabulary.size);
  const all = skills.flatMap(({ texts }) => texts);
  const isTrained = describe && (offers.length + agents.size) * all.length <= MAX_TRAINING;
  const fit = (texts: Vector[]) => {
    if (!isTrained) return models.add(centroid(texts));
    const own = new Set(texts);
    const others = all.filter((text) => !own.has(text));
    return models.add(trainSvm(texts, others, vocabulary.size));
  };
  const agentModels = new Map<string, number>();
  for (const [agent, texts] of agents) {
    agentModels.set(agent, fit(texts));
    yield;
  }
  const entries: RankedEntry[] = [];
  for (const { offer, texts } of skills) {
    const skill = fit(texts);
    const threshold =
      FIT.bare + (FIT.withExamples - FIT.bare) * Math.sqrt(Math.min(1, (texts.length - 1) / FIT.examples));
    entries.push({ offer, skill, agent: agentModels.get(offer.agent) ?? skill, threshold });
    yield;
  }
  return rankerOf(vocabulary, models, entries);
}

function rankerOf(vocabulary: Vocabulary, models: ModelTable, entries: RankedEntry[]): Ranker {
  return (text) => {
    const words = wordsOf(excerpt(text));
    const scores = models.score(vocabulary.vector(bagOfWords(words)));
    const boost = Math.max(1, words.length / USUAL_WORDS) ** 0.25;
    const matches: Match[] = [];
    for (const { offer, skill, agent, threshold } of entries) {
      const score = boost * ((1 - AGENT_SHARE) * (scores[skill] ?? 0) + AGENT_SHARE * (scores[agent] ?? 0));
      if (score > 0) matches.push({ offer, score, fits: score >= threshold });
    }
    return matches.sort((a, b) => b.score - a.score);
  };
}
