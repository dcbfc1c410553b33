/** Text as a TF-IDF vector of words, word pairs, and runs of three and four characters. */
import { isStopWord, isUnspacedCharacter, wordsOf } from "./words.ts";

const WEIGHT = { word: 1, pair: 0.6, run: 0.33, character: 0.3 };
const ENGLISH_ENDING = /(?<=[a-z]{3})(?:ing|ed|es|e|(?<!s)s)$/;

/** The weight of each feature, by its hash. */
export type Bag = Map<number, number>;

/** A sparse vector whose Euclidean length is at most 1. */
export interface Vector {
  ids: Int32Array;
  values: Float32Array;
}

/** FNV-1a, cut to 30 bits so that engines store it as a small integer. */
function hash(text: string, seed: number, start = 0, end = text.length): number {
  let state = 0x811c9dc5 ^ Math.imul(seed, 0x9e3779b1);
  for (let at = start; at < end; at++) state = Math.imul(state ^ text.charCodeAt(at), 0x01000193);
  return state >>> 2;
}

/** The features of a request. Stop words count, since even "who are you" has a meaning. */
export function bagOfWords(words: string[]): Bag {
  const bag: Bag = new Map();
  const add = (feature: number, weight: number) => bag.set(feature, Math.max(weight, bag.get(feature) ?? 0));
  let previous = 0;
  for (const word of words) {
    const stem = stemOf(word);
    const own = hash(stem, 1);
    const isUnspaced = isUnspacedCharacter(word);
    add(own, isUnspaced ? WEIGHT.character : WEIGHT.word);
    if (previous) add(hash(stem, previous), isUnspaced ? WEIGHT.word : WEIGHT.pair);
    previous = own;
    if (isUnspaced || isStopWord(word)) continue;
    const padded = ` ${word} `;
    for (let at = 0; at + 3 <= padded.length; at++) {
      add(hash(padded, 2, at, at + 3), WEIGHT.run);
      if (at + 4 <= padded.length) add(hash(padded, 2, at, at + 4), WEIGHT.run);
    }
  }
  return bag;
}

/** The features of a description. It isn't worded like a request, so its stop words are left out. */
export function bagOfSubject(text: string): Bag {
  return bagOfWords(contentWords(text));
}

/** Whether two texts share a word stem other than a stop word, rather than just some letters by chance. */
export function shareAWord(one: string, other: string): boolean {
  const stems = new Set(contentWords(one).map(stemOf));
  return contentWords(other).some((word) => stems.has(stemOf(word)));
}

function contentWords(text: string): string[] {
  return wordsOf(text).filter((word) => !isStopWord(word));
}

function stemOf(word: string): string {
  return word.replace(ENGLISH_ENDING, "");
}

/** The features that the cards have, and how rare each is. */
export class Vocabulary {
  readonly #ids = new Map<number, number>();
  readonly #counts: number[] = [];
  #texts = 0;

  get size(): number {
    return this.#counts.length;
  }

  add(bag: Bag): void {
    this.#texts++;
    for (const feature of bag.keys()) {
      const id = this.#ids.get(feature) ?? this.size;
      this.#ids.set(feature, id);
      this.#counts[id] = (this.#counts[id] ?? 0) + 1;
    }
  }

  /** Unknown features still count toward the length, so an unrelated text scores near 0. */
  vector(bag: Bag): Vector {
    const ids: number[] = [];
    const values: number[] = [];
    let squares = 0;
    for (const [feature, weight] of bag) {
      const id = this.#ids.get(feature);
      const count = id === undefined ? 0 : (this.#counts[id] ?? 0);
      const value = weight * (1 + Math.log((1 + this.#texts) / (1 + count)));
      squares += value * value;
      if (id === undefined) continue;
      ids.push(id);
      values.push(value);
    }
    const length = Math.sqrt(squares);
    return { ids: new Int32Array(ids), values: new Float32Array(values.map((value) => value / length)) };
  }
}
