/** One pass that finds all that needs no telling: shapes by their first three characters, names by a separator. */
import { type CredentialNames, MARKED_PREFIX, pairBefore } from "../names.ts";
import { INFIX_SHAPES, type InfixShape, SHAPES } from "../shapes.ts";
import type { Extent, Finder, Span } from "./finder.ts";
import { kubernetesSecrets } from "./kubernetes.ts";
import { secretAt } from "./named.ts";
import { LEADS, nameEnd, nameStart, placeAfter } from "./places.ts";
import { PrefixIndex } from "./prefix-index.ts";
import { BEGIN, privateKey } from "./private-key.ts";
import { markedValue } from "./quoted.ts";
import { Reader } from "./reader.ts";
import { infixToken, prefixedToken, tokenTail } from "./tokens.ts";

/** What is looked for: `all`, or only `shapes`, which is nothing by its name or its place. */
export type Reach = "all" | "shapes";

interface Rule {
  prefix: string;
  read(reader: Reader, start: number, names: CredentialNames): Span | undefined;
}

const SEPARATORS = ":=>";
const INFIX_SIGNS = INFIX_SHAPES.map(({ sign }) => sign).join("");
const INFIXES = new Map<string, InfixShape>(INFIX_SHAPES.map((shape) => [shape.sign, shape]));
const [KIND, DATA] = ["kind", "data"].map((word) => pairBefore(word, word.length));

const BY_SHAPE: readonly Rule[] = [
  ...SHAPES.map((shape): Rule => ({ prefix: shape.prefix, read: (reader, at) => prefixedToken(reader, at, shape) })),
  { prefix: BEGIN, read: privateKey },
];
const BY_LEAD: readonly Rule[] = [
  { prefix: MARKED_PREFIX, read: markedValue },
  ...LEADS.map(
    (lead): Rule => ({
      prefix: lead.prefix,
      read(reader, at, names) {
        const place = lead.place(reader, at, names);
        return place && secretAt(reader, place);
      },
    }),
  ),
];
const INDEXES: Record<Reach, PrefixIndex<Rule>> = {
  shapes: new PrefixIndex(BY_SHAPE, INFIX_SIGNS),
  all: new PrefixIndex([...BY_SHAPE, ...BY_LEAD], INFIX_SIGNS + SEPARATORS),
};

export class Recognizer implements Finder {
  readonly #names: CredentialNames;
  readonly #index: PrefixIndex<Rule>;
  readonly #readsPlaces: boolean;

  constructor(names: CredentialNames, reach: Reach) {
    this.#names = names;
    this.#index = INDEXES[reach];
    this.#readsPlaces = reach === "all";
  }

  find(text: string, from: number, extent: Extent, spans: Span[]): number {
    const index = this.#index;
    let at = index.next(text, from);
    if (at === text.length && extent !== "part") return at;
    const reader = new Reader(
      text,
      extent === "whole" ? undefined : { tail: tokenTail(text), isCut: extent === "cut" },
    );
    let floor = from;
    for (; at < text.length; at = index.next(text, Math.max(floor, at + 1))) {
      const span = this.#secret(reader, at);
      const several = span || !this.#readsPlaces ? undefined : this.#manifest(reader, at);
      if (reader.starved && extent === "part") return at;
      if (span) spans.push(span);
      else if (several) this.#addWithGaps(text, at + 1, several, spans);
      floor = (span ?? several?.at(-1))?.end ?? floor;
    }
    return extent === "part" ? index.firstOpen(text, floor) : text.length;
  }

  #secret(reader: Reader, at: number): Span | undefined {
    const character = reader.text.charAt(at);
    const infix = INFIXES.get(character);
    const token = infix && infixToken(reader, at, infix);
    if (token) return token;
    const isSeparator = character === ":" || character === "=" || character === ">";
    const place = isSeparator && this.#readsPlaces ? placeAfter(reader, at, this.#names) : undefined;
    const span = isSeparator ? place && secretAt(reader, place) : this.#byPrefix(reader, at, this.#index);
    return span && span.start > at && span.rule !== "secret-key" ? this.#byItsShape(reader, span) : span;
  }

  /** A shape tells the caller more than a name does, and may reach further. */
  #byItsShape(reader: Reader, span: Span): Span {
    const shape = this.#byPrefix(reader, span.start, INDEXES.shapes);
    return shape ? { ...shape, start: span.start, end: Math.max(span.end, shape.end) } : span;
  }

  #byPrefix(reader: Reader, at: number, index: PrefixIndex<Rule>): Span | undefined {
    for (const { prefix, read } of index.rulesAt(reader.text, at)) {
      const span = reader.has(at, prefix) ? read(reader, at, this.#names) : undefined;
      if (span) return span;
    }
    return undefined;
  }

  #manifest(reader: Reader, colon: number): Span[] | undefined {
    const { text } = reader;
    if (text[colon] !== ":") return undefined;
    const end = nameEnd(text, colon);
    const pair = pairBefore(text, end);
    if (pair !== KIND && pair !== DATA) return undefined;
    const secrets = kubernetesSecrets(reader, { start: nameStart(text, end), end }, colon);
    return secrets.length > 0 ? secrets : undefined;
  }

  /** Adds secrets that were found together, and those in the text between them. */
  #addWithGaps(text: string, from: number, secrets: readonly Span[], spans: Span[]): void {
    let gap = from;
    for (const secret of secrets) {
      const within: Span[] = [];
      this.find(text.slice(gap, secret.start), 0, "whole", within);
      for (const span of within) spans.push({ ...span, start: span.start + gap, end: span.end + gap });
      spans.push(secret);
      gap = secret.end;
    }
  }
}
