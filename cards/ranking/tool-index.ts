/** Scores tools for a query by BM25F (Robertson and Zaragoza, 2009). docs/search.md has the method and its figures. */
import { sha256 } from "@noble/hashes/sha2.js";
import { toBase64Url, utf8 } from "../../protocol/encoding.ts";
import { isObject } from "../../protocol/json.ts";
import type { Offer } from "../catalog.ts";
import { type Bag, type Vector, Vocabulary } from "./features.ts";
import { ModelTable, prune } from "./linear.ts";
import { eachTerm, wordsIn } from "./terms.ts";

/** BM25's k1, which says how soon more of one term stops counting, and b, how far a field's length dilutes it. */
const SATURATION = 2;
const DILUTION = 0.4;
/** A score grows by this much if the query has the tool's whole title. "Get an issue" then beats "Get an issue's label". */
const WHOLE_TITLE = 0.75;
const STOP_WORD_IN_TITLE = 0.3;
/** The weights of all tools together, at six bytes each. */
const MAX_WEIGHTS = 3_000_000;
const MIN_WEIGHTS = 100;
const MAX_TITLE = 200;

interface Field {
  weight: number;
  /** How many characters are read. */
  length: number;
  /** In a name, even "get" or "for" tells one tool from the next. */
  keepsStopWords?: boolean;
  read(offer: Offer): string;
}

const FIELDS: Field[] = [
  { weight: 1.25, length: 200, keepsStopWords: true, read: ({ id }) => id },
  { weight: 1.25, length: MAX_TITLE, keepsStopWords: true, read: ({ skill }) => skill.name },
  // A description says first what the tool is for, and then how to use it.
  { weight: 1, length: 400, read: ({ skill }) => skill.description },
  { weight: 0.3, length: 600, read: ({ skill }) => skill.description.slice(400) },
  { weight: 1, length: 200, read: ({ agent, skill }) => [agent, ...skill.tags].join(" ") },
  { weight: 0.3, length: 200, read: ({ skill }) => parametersOf(skill.tool?.inputSchema.properties) },
  { weight: 1, length: 2000, read: ({ skill }) => skill.examples?.join(" ") ?? "" },
];

/** It holds no offers, so it serves any list of them that has the same digest. */
export interface ToolIndex {
  readonly bytes: number;
  /** How many tools it has. */
  readonly size: number;
  /** The score of each tool, by its place in the list. It is 0 for one that shares nothing with the query. */
  score(query: Bag): Float64Array;
  /** How many tools have a term. */
  count(term: number): number;
}

/** BM25's inverse document frequency. */
export function rarity(count: number, total: number): number {
  return Math.log(1 + (total - count + 0.5) / (count + 0.5));
}

export function saturated(frequency: number): number {
  return (frequency * (SATURATION + 1)) / (frequency + SATURATION);
}

function parametersOf(properties: unknown): string {
  return isObject(properties) ? Object.keys(properties).join(" ") : "";
}

function textsOf(offer: Offer): string[] {
  return FIELDS.map(({ read, length }) => read(offer).slice(0, length));
}

const offerDigests = new WeakMap<Offer, Uint8Array>();

/** A digest of all that `buildIndex` reads. Like it, this yields after each small step. */
export function* indexDigestOf(offers: readonly Offer[]): Generator<void, string> {
  const hash = sha256.create();
  for (const offer of offers) {
    let digest = offerDigests.get(offer);
    if (!digest) {
      digest = sha256(utf8(JSON.stringify(textsOf(offer))));
      yield void offerDigests.set(offer, digest);
    }
    hash.update(digest);
  }
  return toBase64Url(hash.digest());
}

export function* buildIndex(offers: readonly Offer[]): Generator<void, ToolIndex> {
  const usualLengths = yield* usualLengthsOf(offers);
  const most = Math.max(MIN_WEIGHTS, Math.floor(MAX_WEIGHTS / offers.length));
  const vocabulary = new Vocabulary();
  const tools: Vector[] = [];
  const titles: Vector[] = [];
  for (const offer of offers) {
    const bag = frequenciesOf(offer, usualLengths);
    vocabulary.add(bag);
    tools.push(prune(vocabulary.weigh(bag, saturated), most));
    titles.push(vocabulary.weigh(sharesOfTitle(offer), (share) => share));
    yield;
  }
  const tables = {
    tools: yield* ModelTable.of(tools, vocabulary.size),
    titles: yield* ModelTable.of(titles, vocabulary.size),
  };
  return indexOf(vocabulary, tables, offers.length);
}

/** The mean length of each field, among the tools that have it. */
function* usualLengthsOf(offers: readonly Offer[]): Generator<void, number[]> {
  const fields = FIELDS.map(() => ({ length: 0, tools: 0 }));
  for (const [place, offer] of offers.entries()) {
    const texts = textsOf(offer);
    for (const [at, field] of fields.entries()) {
      field.length += texts[at]?.length ?? 0;
      if (texts[at]) field.tools++;
    }
    if (place % 16 === 0) yield;
  }
  return fields.map(({ length, tools }) => length / tools);
}

function frequenciesOf(offer: Offer, usualLengths: number[]): Bag {
  const bag: Bag = new Map();
  const texts = textsOf(offer);
  for (const [at, { weight, keepsStopWords }] of FIELDS.entries()) {
    const text = texts[at];
    if (!text) continue;
    const each = weight / (1 - DILUTION + (DILUTION * text.length) / (usualLengths[at] ?? 1));
    eachTerm(wordsIn(text), (term, kind) => {
      if (kind !== "stopWord" || keepsStopWords) bag.set(term, (bag.get(term) ?? 0) + each);
    });
  }
  return bag;
}

/** How much of its title each word is. */
function sharesOfTitle({ skill }: Offer): Bag {
  const words: Bag = new Map();
  eachTerm(wordsIn(skill.name.slice(0, MAX_TITLE)), (term, kind) => {
    if (kind === "stem" || kind === "stopWord") words.set(term, kind === "stem" ? 1 : STOP_WORD_IN_TITLE);
  });
  const whole = [...words.values()].reduce((sum, weight) => sum + weight, 0);
  return new Map([...words].map(([term, weight]) => [term, weight / whole]));
}

function indexOf(vocabulary: Vocabulary, tables: Record<"tools" | "titles", ModelTable>, size: number): ToolIndex {
  return {
    bytes: vocabulary.bytes + tables.tools.bytes + tables.titles.bytes,
    size,
    score(query) {
      const scores = tables.tools.score(vocabulary.weigh(query, (weight, count) => weight * rarity(count, size)));
      const covered = tables.titles.score(vocabulary.weigh(query, () => 1));
      for (let at = 0; at < size; at++) scores[at] = (scores[at] ?? 0) * (1 + WHOLE_TITLE * (covered[at] ?? 0) ** 3);
      return scores;
    },
    count: (term) => vocabulary.count(term),
  };
}
