/** Quoted text, also where it sits within other strings and its quotes are escaped. */
import type { TextSpan } from "../finder.ts";
import { isMarkedKey, isPlaceholder } from "../places/names.ts";
import { isQuote, type Reader } from "../reader.ts";
import { MARKER } from "./values.ts";

export const LONGEST_VALUE = 8192;
/** Enough for four levels of JSON within JSON. */
export const MAX_BACKSLASHES = 15;
const DEEPEST_JSON = 32;

/** A quote at any level of escaping, as the source of a regular expression. */
export const QUOTE = String.raw`(?:\\{0,15}["'])`;
/** A name that a field or a tag gives as its value, as the source of a regular expression. */
export const LABEL = String.raw`([\w.:/-]{0,63}[A-Za-z])`;

const PLAIN = new RegExp(`[^"'\`\\\\\\r\\n]{0,${LONGEST_VALUE}}`, "y");
const IN_LONG_STRING = new RegExp(`[^"'\\\\]{0,${LONGEST_VALUE}}`, "y");
const KEY = /[\w.-]{0,64}/y;
const SCALAR = /[\w.+-]{0,64}/y;
/** What Python, C# and SQL put before a quote. */
const STRING_PREFIX = /^[bur@NE]$/;

export interface Opening {
  /** With the backslashes that escape it. That of a long string is three quotes. */
  quote: string;
  end: number;
  isLong: boolean;
}

/** The quote at `index` with the backslashes that escape it, or "". */
export function quoteAt(reader: Reader, index: number): string {
  let end = index;
  while (end < index + MAX_BACKSLASHES && reader.at(end) === "\\") end++;
  const escapes = end - index;
  // Each level doubles the backslashes and adds one.
  return isQuote(reader.at(end)) && (escapes & (escapes + 1)) === 0 ? reader.text.slice(index, end + 1) : "";
}

/** What opens a string at `index`, in any of the usual languages. */
export function openingAt(reader: Reader, index: number): Opening | undefined {
  if (reader.at(index) === "`") return { quote: "`", end: index + 1, isLong: false };
  const start = STRING_PREFIX.test(reader.at(index)) ? index + 1 : index;
  const single = quoteAt(reader, start);
  if (single === "") return undefined;
  const isLong = reader.has(start, single.repeat(3));
  const quote = isLong ? single.repeat(3) : single;
  return { quote, end: start + quote.length, isLong };
}

/** Where the quote begins that closes a value on its line, or where a stream was cut within the value, or -1. */
export function closingQuote(reader: Reader, start: number, quote: string): number {
  const escapes = quote.length - 1;
  const mark = quote.charAt(escapes);
  let backslashes = 0;
  for (let at = start; at < start + LONGEST_VALUE; at++) {
    const character = reader.at(at);
    if (character === "" || character === "\n" || character === "\r") return reader.isCutAt(at) ? at : -1;
    if (character === mark && backslashes % (2 * quote.length) <= escapes) {
      // SQL and YAML double a single quote to escape it.
      if (quote === "'" && reader.at(at + 1) === "'") at++;
      else return backslashes % (2 * quote.length) === escapes ? at - escapes : -1;
    }
    backslashes = character === "\\" ? backslashes + 1 : 0;
    if (backslashes === 0 && !isQuote(character) && character !== "`") at = reader.skip(at, PLAIN) - 1;
  }
  return -1;
}

/** As `closingQuote`, for a string in triple quotes, which may have several lines. */
export function closingQuotes(reader: Reader, start: number, quotes: string): number {
  for (let at = start; at < start + LONGEST_VALUE; at++) {
    at = reader.skip(at, IN_LONG_STRING);
    if (reader.has(at, quotes) || reader.isCutAt(at)) return at;
    if (reader.at(at) === "") break;
  }
  return -1;
}

/** The value of a `"_secret…"` key in JSON text: the inside of a string, or any other value whole. */
export function markedValue(reader: Reader, key: number): TextSpan | undefined {
  const { text } = reader;
  if (key === 0 || text[key - 1] !== '"') return undefined;
  const keyEnd = reader.skip(key, KEY);
  const quote = quoteAt(reader, keyEnd);
  const colon = reader.skipSpaces(keyEnd + quote.length);
  if (quote === "" || reader.at(colon) !== ":" || !isMarkedKey(text.slice(key, keyEnd))) return undefined;
  const start = reader.skipSpaces(colon + 1);
  const end = jsonEnd(reader, start, quote);
  const found = { rule: "secret-key", certainty: "certain" } as const;
  if (!reader.has(start, quote)) return end > start ? { ...found, start, end, quote } : undefined;
  const isClosed = end >= start + 2 * quote.length && text.endsWith(quote, end);
  const inside = { start: start + quote.length, end: isClosed ? end - quote.length : end };
  const value = text.slice(inside.start, inside.end);
  return value === "" || (MARKER.test(value) && isPlaceholder(value)) ? undefined : { ...found, ...inside };
}

/** Where a JSON value ends. One that is broken, too long or too deep ends where reading stops. */
export function jsonEnd(reader: Reader, start: number, quote: string): number {
  const first = reader.at(start);
  if (first === "-" || (first >= "0" && first <= "9")) return reader.skip(start, SCALAR);
  let depth = 0;
  let at = start;
  do {
    const character = reader.at(at);
    if (character === "") break;
    if (reader.has(at, quote)) {
      const close = closingQuote(reader, at + quote.length, quote);
      at = close < 0 ? reader.skip(at + quote.length, PLAIN) : Math.min(close + quote.length, reader.text.length);
      continue;
    }
    if (character === "{" || character === "[") depth++;
    else if (depth === 0) break;
    else if (character === "}" || character === "]") depth--;
    at++;
  } while (depth > 0 && depth < DEEPEST_JSON && at < start + LONGEST_VALUE);
  return at;
}
