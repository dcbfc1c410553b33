/** Reads a token of a known shape. */
import type { TextSpan } from "../finder.ts";
import { characterTable, type Reader } from "../reader.ts";
import { looksGenerated } from "../values/generated.ts";
import { INFIX_SHAPES, LONGEST_TOKEN, type Shape, TOKEN_CHARACTER } from "./shapes.ts";
import { isInSignedLink } from "./signed-link.ts";

const TOKEN = characterTable(TOKEN_CHARACTER);
const LONGEST_SAMPLE = 128;
/** What documentation shows in place of a token. */
const SAMPLE = /x{8}|X{8}|EXAMPLE|^[^\d]{0,16}(?:your|YOUR)[-_]/;
const PLAIN_WORDS = /^(?:[A-Z]?[a-z]*|[A-Z]+)(?:[-_./:](?:[A-Z]?[a-z]+|[A-Z]+)?)*$/;
/** A token includes the rest of its word, which would otherwise look like the start of a word after the marker. */
const REST_OF_WORD = /[A-Za-z\d]{0,64}/y;
const BEGINS_WORDS = /^[A-Za-z]{2,3}$/;
/** The rules whose tokens sign a link. */
const SIGNS_LINKS = new Set(["jwt", "aws-access-key", "alibaba-access-key"]);

export function prefixedToken(reader: Reader, at: number, shape: Shape): TextSpan | undefined {
  const { rule, prefix, body, keepsPrefix, isCommon } = shape;
  const bodyStart = at + prefix.length;
  const start = keepsPrefix ? bodyStart : at;
  const matched = bodyEnd(reader, bodyStart, body) ?? cutEnd(reader, bodyStart, shape);
  if (matched === undefined) return undefined;
  const end = reader.skip(matched, REST_OF_WORD);
  const token = reader.text.slice(start, end);
  // Samples are short, and a long match must not be read again from within.
  const isSample = token.length <= LONGEST_SAMPLE && (SAMPLE.test(token) || (isCommon && !looksGenerated(token)));
  if (isSample || (SIGNS_LINKS.has(rule) && isInSignedLink(reader, { start, end }))) return undefined;
  return { start, end, rule, certainty: "certain" };
}

/** The infix shape for each sign, by its character code. */
const INFIXES = Array.from({ length: 128 }, (_, code) => {
  const shape = INFIX_SHAPES.find(({ signs }) => signs.includes(String.fromCharCode(code)));
  return shape && { ...shape, previous: characterTable(shape.after) };
});

export function infixToken(reader: Reader, sign: number): TextSpan | undefined {
  const { text } = reader;
  const code = text.charCodeAt(sign);
  const shape = code < INFIXES.length ? INFIXES[code] : undefined;
  if (!shape || sign === 0 || shape.previous[text.charCodeAt(sign - 1)] !== 1 || !reader.follows(sign, shape.head))
    return undefined;
  const { rule, body } = shape;
  const start = sign + 1;
  const end =
    bodyEnd(reader, start, body) ?? (start >= reader.tail && reader.isCutAt(text.length) ? text.length : undefined);
  return end !== undefined && looksGenerated(reader.text.slice(start, end))
    ? { start, end, rule, certainty: "certain" }
    : undefined;
}

function bodyEnd(reader: Reader, start: number, body: RegExp): number | undefined {
  if (start >= reader.tail) reader.reachedEnd = true;
  body.lastIndex = start;
  return body.test(reader.text) ? body.lastIndex : undefined;
}

/** The end of a text that was cut within a token, unless what follows the prefix reads as words. */
function cutEnd(reader: Reader, start: number, { prefix, isCommon }: Shape): number | undefined {
  const { text } = reader;
  if (start < reader.tail || !reader.isCutAt(text.length)) return undefined;
  const begun = text.slice(start, start + LONGEST_SAMPLE);
  const isDistinctive = !isCommon && !BEGINS_WORDS.test(prefix);
  return looksGenerated(begun) || (isDistinctive && !PLAIN_WORDS.test(begun)) ? text.length : undefined;
}

/** Where the run of token characters begins that ends the text. */
export function tokenTail(text: string): number {
  const least = Math.max(0, text.length - LONGEST_TOKEN);
  let at = text.length;
  while (at > least && TOKEN[text.charCodeAt(at - 1)] === 1) at--;
  return at;
}
