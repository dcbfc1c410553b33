/** Text as a TF-IDF vector of words, word pairs, and runs of three and four characters. */
import { isStopWord, isUnspacedCharacter, wordsOf } from "./words.ts";

const WEIGHT = { word: 1, pair: 0.6, run: 0.33, character: 0.3 };
const ENGLISH_ENDING = /(?<=[a-z]{3})(?:ing|ed|es|e|(?<!s)s)$/;

/** The weight of each feature, by its hash. */
export type Bag = Map<number, number>;

/** A sparse vector. That of a text has a Euclidean length of at most 1. */
export interface Vector {
  ids: Int32Array;
  values: Float32Array;
}

/** FNV-1a, cut to 30 bits so that engines store it as a small integer. */
export function hash(text: string, seed: number, start = 0, end = text.length): number {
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

/** The features that the cards have, and how rare each is. It is a hash table in flat arrays, a third of a Map's size. */
export class Vocabulary {
  #size = 0;
  #texts = 0;
  /** An id plus one, or 0 in a free place. At most half are taken. */
  #places = new Int32Array(64);
  /** By id. */
  #features = new Int32Array(32);
  #counts = new Int32Array(32);

  get size(): number {
    return this.#size;
  }

  get bytes(): number {
    return this.#places.byteLength + this.#features.byteLength + this.#counts.byteLength;
  }

  add(bag: Bag): void {
    this.#texts++;
    for (const feature of bag.keys()) {
      const id = this.#idOf(feature) ?? this.#insert(feature);
      this.#counts[id] = (this.#counts[id] ?? 0) + 1;
    }
  }

  /** How many texts have a feature. */
  count(feature: number): number {
    return this.#counts[this.#idOf(feature) ?? -1] ?? 0;
  }

  /** The known features of a bag, each with the value that `weigh` gives it from its weight and its count. */
  weigh(bag: Bag, weigh: (weight: number, count: number) => number): Vector {
    const ids: number[] = [];
    const values: number[] = [];
    for (const [feature, weight] of bag) {
      const id = this.#idOf(feature);
      if (id === undefined) continue;
      ids.push(id);
      values.push(weigh(weight, this.#counts[id] ?? 0));
    }
    return { ids: new Int32Array(ids), values: new Float32Array(values) };
  }

  /** Unknown features still count toward the length, so an unrelated text scores near 0. */
  vector(bag: Bag): Vector {
    const ids: number[] = [];
    const values: number[] = [];
    let squares = 0;
    for (const [feature, weight] of bag) {
      const id = this.#idOf(feature);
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

  #idOf(feature: number): number | undefined {
    const entry = this.#places[this.#placeOf(feature)];
    return entry ? entry - 1 : undefined;
  }

  /** The feature's place, or the free one that it would take. */
  #placeOf(feature: number): number {
    const mask = this.#places.length - 1;
    for (let place = feature & mask; ; place = (place + 1) & mask) {
      const entry = this.#places[place];
      if (!entry || this.#features[entry - 1] === feature) return place;
    }
  }

  #insert(feature: number): number {
    if (this.#size === this.#features.length) this.#grow();
    this.#features[this.#size] = feature;
    this.#places[this.#placeOf(feature)] = this.#size + 1;
    return this.#size++;
  }

  #grow(): void {
    this.#places = new Int32Array(2 * this.#places.length);
    this.#features.forEach((feature, id) => {
      this.#places[this.#placeOf(feature)] = id + 1;
    });
    this.#features = doubled(this.#features);
    this.#counts = doubled(this.#counts);
  }
}

function doubled(array: Int32Array): Int32Array<ArrayBuffer> {
  const larger = new Int32Array(2 * array.length);
  larger.set(array);
  return larger;
}
