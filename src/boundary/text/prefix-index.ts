/** Finds the places in a text that are worth a closer look: a sign, or a word that begins as one of many rules does. */
import { characterTable } from "./reader.ts";

const HASH_MASK = 0xffff;
const WORD = characterTable(/[\w-]/);
/** What may follow a prefix of two characters. */
const THIRD = [..."ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"];
/** What ends in a word's character and is no part of the next word: an escape, or the dash that a diff puts first. */
const AFTER_BREAK = /(?<=\\[nrt]|%[0-9A-F]{2}|\\u00[0-9a-fA-F]{2}|(?:^|\n|\\n)\d{0,7}-)/y;
const [BACKSLASH, PERCENT, DASH] = [92, 37, 45];

export class PrefixIndex<Rule extends { prefix: string }> {
  /** By the hash of three characters, whether a rule may begin with them. */
  readonly #begins = new Uint8Array(HASH_MASK + 1);
  readonly #signs = new Uint8Array(HASH_MASK + 1);
  readonly #rules = new Map<number, Rule[]>();
  /** The first one or two characters of each prefix. */
  readonly #beginnings: ReadonlySet<string>;

  constructor(rules: readonly Rule[], signs: string) {
    for (const rule of rules) {
      for (const start of rule.prefix.length > 2 ? [rule.prefix] : THIRD.map((third) => rule.prefix + third)) {
        const slot = hashAt(start, 0);
        this.#begins[slot] = 1;
        this.#rules.set(slot, [...(this.#rules.get(slot) ?? []), rule]);
      }
    }
    for (const sign of signs) this.#signs[sign.charCodeAt(0)] = 1;
    this.#beginnings = new Set(rules.flatMap(({ prefix }) => [prefix.slice(0, 1), prefix.slice(0, 2)]));
  }

  /** The next sign, or the next three characters that may begin a rule. Nearly all the time is spent here. */
  next(text: string, from: number): number {
    const { length } = text;
    const begins = this.#begins;
    const signs = this.#signs;
    let at = from;
    if (at + 2 < length) {
      let first = text.charCodeAt(at);
      let second = text.charCodeAt(at + 1);
      // Each turn takes two places.
      for (; at + 3 < length; at += 2) {
        const third = text.charCodeAt(at + 2);
        const fourth = text.charCodeAt(at + 3);
        if (signs[first] !== 0 || begins[hash(first, second, third)] !== 0) return at;
        if (signs[second] !== 0 || begins[hash(second, third, fourth)] !== 0) return at + 1;
        first = third;
        second = fourth;
      }
      if (at + 2 < length && begins[hashAt(text, at)] !== 0) return at;
    }
    while (at < length && signs[text.charCodeAt(at)] === 0) at++;
    return at;
  }

  /** The rules that may begin at `at`. None begins within a word, so a long word is read once. */
  rulesAt(text: string, at: number): readonly Rule[] {
    return (at + 2 < text.length && beginsWord(text, at) && this.#rules.get(hashAt(text, at))) || NO_RULES;
  }

  /** Where, from `floor` on, the text ends in too few characters to tell whether they begin a rule. */
  firstOpen(text: string, floor: number): number {
    let at = Math.max(floor, text.length - 2);
    while (at < text.length && !(this.#beginnings.has(text.slice(at)) && beginsWord(text, at))) at++;
    return at;
  }
}

const NO_RULES: readonly never[] = [];

function hash(first: number, second: number, third: number): number {
  return ((first << 10) ^ (second << 5) ^ third) & HASH_MASK;
}

function hashAt(text: string, at: number): number {
  return hash(text.charCodeAt(at), text.charCodeAt(at + 1), text.charCodeAt(at + 2));
}

function beginsWord(text: string, at: number): boolean {
  if (at === 0 || WORD[text.charCodeAt(at - 1)] !== 1) return true;
  const mayBeBreak =
    text.charCodeAt(at - 1) === DASH ||
    (at > 1 && text.charCodeAt(at - 2) === BACKSLASH) ||
    (at > 2 && text.charCodeAt(at - 3) === PERCENT) ||
    (at > 5 && text.charCodeAt(at - 6) === BACKSLASH);
  AFTER_BREAK.lastIndex = at;
  return mayBeBreak && AFTER_BREAK.test(text);
}
