/** Quoted text, also where it sits within other strings and its quotes are escaped. */
import type { Span } from "./finder.ts";
import { isQuote, type Reader } from "./reader.ts";

export const LONGEST_VALUE = 8192;
/** Enough for four levels of JSON within JSON. */
export const MOST_BACKSLASHES = 15;

const PLAIN = new RegExp(`[^"'\\\\\\r\\n]{0,${LONGEST_VALUE}}`, "y");
const KEY = /[\w.-]{0,64}/y;
const QUOTED_MARKER = /^\\*"\[(?:stripped|held):[\w-]+\]\\*"$/;
const SCALAR = /[\w.+-]{0,64}/y;

/** The quote at `index` with the backslashes that escape it, or "". */
export function quoteAt(reader: Reader, index: number): string {
  let end = index;
  while (end < index + MOST_BACKSLASHES && reader.at(end) === "\\") end++;
  const escapes = end - index;
  // Each level doubles the backslashes and adds one.
  return isQuote(reader.at(end)) && (escapes & (escapes + 1)) === 0 ? reader.text.slice(index, end + 1) : "";
}

/** Where the quote begins that closes a value on its line, or -1. */
export function closingQuote(reader: Reader, start: number, quote: string): number {
  const escapes = quote.length - 1;
  const mark = quote.charAt(escapes);
  let backslashes = 0;
  for (let at = start; at < start + LONGEST_VALUE; at++) {
    const character = reader.at(at);
    if (character === "" || character === "\n" || character === "\r") return -1;
    if (character === mark && backslashes % (2 * quote.length) <= escapes) {
      return backslashes % (2 * quote.length) === escapes ? at - escapes : -1;
    }
    backslashes = character === "\\" ? backslashes + 1 : 0;
    if (backslashes === 0 && !isQuote(character)) at = reader.skip(at, PLAIN) - 1;
  }
  return -1;
}

export const SECRET_KEY = "_secret";

/** The value of a `"_secret…"` key in JSON text, whatever its type. */
export function secretKeyValue(reader: Reader, key: number): Span | undefined {
  if (key === 0 || reader.text[key - 1] !== '"') return undefined;
  const keyEnd = reader.skip(key, KEY);
  const quote = quoteAt(reader, keyEnd);
  const colon = reader.skipSpaces(keyEnd + quote.length);
  if (quote === "" || reader.at(colon) !== ":") return undefined;
  const start = reader.skipSpaces(colon + 1);
  const end = jsonEnd(reader, start, quote);
  const isMarker = reader.text[start + quote.length] === "[" && QUOTED_MARKER.test(reader.text.slice(start, end));
  return end > start && !isMarker ? { start, end, rule: "secret-key", certainty: "certain", quote } : undefined;
}

/** Where a JSON value ends. One that is broken or too long ends where reading stops. */
function jsonEnd(reader: Reader, start: number, quote: string): number {
  const first = reader.at(start);
  if (first === "-" || (first >= "0" && first <= "9")) return reader.skip(start, SCALAR);
  let depth = 0;
  let at = start;
  do {
    const character = reader.at(at);
    if (character === "") break;
    if (reader.has(at, quote)) {
      const close = closingQuote(reader, at + quote.length, quote);
      at = close < 0 ? reader.skip(at + quote.length, PLAIN) : close + quote.length;
      continue;
    }
    if (character === "{" || character === "[") depth++;
    else if (depth === 0) break;
    else if (character === "}" || character === "]") depth--;
    at++;
  } while (depth > 0 && at < start + LONGEST_VALUE);
  return at;
}
