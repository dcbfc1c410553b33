/** One pass that finds all that needs no telling: shapes by their first three characters, names by a separator. */
import type { CredentialNames } from "../names.ts";
import { LONGEST_TOKEN, SHAPES, type Shape, TOKEN_CHARACTER } from "../shapes.ts";
import type { Extent, Finder, Span } from "./finder.ts";
import { flagValue, namedValue } from "./named.ts";
import { BEGIN, privateKey } from "./private-key.ts";
import { SECRET_KEY, secretKeyValue } from "./quoted.ts";
import { characterTable, Reader } from "./reader.ts";
import { urlPassword } from "./url-password.ts";

interface Rule {
  prefix: string;
  /** From `tail` on, the text is a token that the next chunk may continue. */
  read(reader: Reader, start: number, tail: number): Span | undefined;
}

const COLON = 58;
const EQUALS = 61;
const HASH_MASK = 0xffff;
const WORD = characterTable(/[\w-]/);
const TOKEN = characterTable(TOKEN_CHARACTER);
const AFTER_ESCAPE = /(?<=\\[nrt]|%[0-9A-F]{2}|\\u00[0-9a-fA-F]{2})/y;
const SAMPLE = /x{8}|X{8}|EXAMPLE|^[^\d]{0,16}(?:your|YOUR)[-_]/;

const RULES: readonly Rule[] = [
  ...SHAPES.map(ruleOf),
  { prefix: BEGIN, read: privateKey },
  { prefix: SECRET_KEY, read: secretKeyValue },
  ...["--password ", "--token ", "--api-key ", "--client-secret "].map((prefix) => ({
    prefix,
    read: (reader: Reader, start: number) => flagValue(reader, start + prefix.length, prefix),
  })),
];
/** By the hash of three characters, the place in `GROUPS` of the rules that begin so. The first group is empty. */
const GROUP_OF = new Uint8Array(HASH_MASK + 1);
const GROUPS: Rule[][] = [[]];
for (const rule of RULES) {
  const slot = hashAt(rule.prefix, 0);
  GROUP_OF[slot] ||= GROUPS.push([]) - 1;
  GROUPS[GROUP_OF[slot] ?? 0]?.push(rule);
}
const BEGINNINGS = new Set(RULES.flatMap(({ prefix }) => [prefix.slice(0, 1), prefix.slice(0, 2)]));

/** What is looked for: `all`, or only `shapes`, which is nothing by its name or its place. */
export type Reach = "all" | "shapes";

export class Recognizer implements Finder {
  readonly #names: CredentialNames;

  constructor(names: CredentialNames, _reach: Reach) {
    this.#names = names;
  }

  find(text: string, from: number, extent: Extent, spans: Span[]): number {
    const reader = new Reader(text);
    const tail = extent === "part" ? tokenTail(text) : Number.POSITIVE_INFINITY;
    let floor = from;
    for (let at = nextCandidate(text, from); at < text.length; at = nextCandidate(text, at)) {
      const code = text.charCodeAt(at);
      const span = code === COLON || code === EQUALS ? this.#value(reader, at, tail) : token(reader, at, tail);
      if (reader.starved && extent === "part") return at;
      if (span) spans.push(span);
      at = floor = span ? span.end : at + 1;
    }
    if (extent !== "part") return text.length;
    let at = Math.max(floor, text.length - 2);
    while (at < text.length && !(BEGINNINGS.has(text.slice(at)) && beginsWord(reader, at))) at++;
    return at;
  }

  #value(reader: Reader, separator: number, tail: number): Span | undefined {
    const inUrl = reader.text.charCodeAt(separator) === COLON ? urlPassword(reader, separator) : undefined;
    const span = inUrl ?? namedValue(reader, separator, this.#names);
    // A shape tells the caller more than a name does.
    const shape = span && token(reader, span.start, tail);
    return shape
      ? { start: span.start, end: Math.max(span.end, shape.end), rule: shape.rule, certainty: "certain" }
      : span;
  }
}

/** The next separator, or the next three characters that may begin a rule. Nearly all the time is spent here. */
function nextCandidate(text: string, from: number): number {
  const { length } = text;
  let at = from;
  if (at + 2 < length) {
    const groups = GROUP_OF;
    let first = text.charCodeAt(at);
    let second = text.charCodeAt(at + 1);
    // Two places at a turn.
    for (; at + 3 < length; at += 2) {
      const third = text.charCodeAt(at + 2);
      const fourth = text.charCodeAt(at + 3);
      if (first === COLON || first === EQUALS || groups[hash(first, second, third)] !== 0) return at;
      if (second === COLON || second === EQUALS || groups[hash(second, third, fourth)] !== 0) return at + 1;
      first = third;
      second = fourth;
    }
    if (at + 2 < length && groups[hashAt(text, at)] !== 0) return at;
  }
  while (at < length && text.charCodeAt(at) !== COLON && text.charCodeAt(at) !== EQUALS) at++;
  return at;
}

function hash(first: number, second: number, third: number): number {
  return ((first << 10) ^ (second << 5) ^ third) & HASH_MASK;
}

function hashAt(text: string, at: number): number {
  return hash(text.charCodeAt(at), text.charCodeAt(at + 1), text.charCodeAt(at + 2));
}

function token(reader: Reader, start: number, tail: number): Span | undefined {
  if (!beginsWord(reader, start)) return undefined;
  for (const { prefix, read } of GROUPS[GROUP_OF[hashAt(reader.text, start)] ?? 0] ?? []) {
    const span = reader.has(start, prefix) ? read(reader, start, tail) : undefined;
    if (span) return span;
  }
  return undefined;
}

/** No rule begins within a word, so a long word is read once and not from each of its letters. */
function beginsWord(reader: Reader, at: number): boolean {
  const { text } = reader;
  if (at === 0 || WORD[text.charCodeAt(at - 1)] !== 1) return true;
  const mayBeEscape =
    (at > 1 && text[at - 2] === "\\") || (at > 2 && text[at - 3] === "%") || (at > 5 && text[at - 6] === "\\");
  return mayBeEscape && reader.follows(at, AFTER_ESCAPE);
}

function ruleOf({ rule, prefix, body, keepsPrefix }: Shape): Rule {
  return {
    prefix,
    read(reader, at, tail) {
      body.lastIndex = at + prefix.length;
      if (body.lastIndex >= tail) reader.starved = true;
      if (!body.test(reader.text)) return undefined;
      const span: Span = {
        start: keepsPrefix ? at + prefix.length : at,
        end: body.lastIndex,
        rule,
        certainty: "certain",
      };
      // Samples in documentation are short, and a long match must not be read again from within.
      if (span.end - span.start <= 128 && SAMPLE.test(reader.text.slice(span.start, span.end))) return undefined;
      const inner = keepsPrefix ? token(reader, span.start, tail) : undefined;
      return inner ? { ...span, end: Math.max(span.end, inner.end), rule: inner.rule } : span;
    },
  };
}

/** Where the run of token characters begins that ends the text. */
function tokenTail(text: string): number {
  const least = Math.max(0, text.length - LONGEST_TOKEN);
  let at = text.length;
  while (at > least && TOKEN[text.charCodeAt(at - 1)] === 1) at--;
  return at;
}
