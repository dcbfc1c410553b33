/** Reads the value at a credential's place, to the end that its quotes or its syntax give it. */
import type { TextSpan } from "../finder.ts";
import { blockAfter, indentAt, lineAfter, trimmed } from "../lines.ts";
import type { Reader } from "../reader.ts";
import { urlPassword } from "../shapes/url-password.ts";
import { closingQuote, closingQuotes, type Opening, openingAt } from "../values/quoted.ts";
import { argument, bare, connection, flow, npmrc, pgpass, query, tight, word } from "../values/unquoted.ts";
import { isEncodedToken, MARKER, spanIfSecret, spanOf } from "../values/values.ts";
import { continuesWord, endsLine } from "../values/words.ts";
import { bearer, header } from "./headers.ts";
import type { Place, PlaceSyntax } from "./place.ts";
import { elementText } from "./xml.ts";

type Read = (reader: Reader, place: Place) => TextSpan | undefined;

const IN_SINGLE_QUOTES = /[^\s']{0,128}/y;
const AFTER_STRING = /^[\s;,)}/>"\\]?$/;
const BLOCK_INDICATOR = /[|>\d+-]{0,3}/y;
/** The first line of armor, JSON, YAML or settings. */
const DOCUMENT = /^(?:-----|[[{#]|[\w.-]+(?::(?: |$)| = ))/;
const LONE_WORD = /^(\\*["']|)([\w+/=-]+)\1[,;]?$/;
/** In these, a quote is a character like any other. */
const UNQUOTED: ReadonlySet<PlaceSyntax> = new Set(["element", "url", "pgpass", "bearer"]);

const READERS: Record<PlaceSyntax, Read> = {
  assignment,
  literal: onNextLine,
  query,
  connection,
  npmrc,
  flow: (reader, place) => header(reader, place) ?? flow(reader, place),
  argument,
  line: word,
  element: elementText,
  url: (reader, place) => urlPassword(reader, place.value),
  pgpass,
  bearer,
};

/** The secret at a place, if its value is one. */
export function secretAt(reader: Reader, place: Place): TextSpan | undefined {
  const opening = UNQUOTED.has(place.syntax) ? undefined : openingAt(reader, place.value);
  const isQuoted = opening && !beginsPassword(reader, place, opening);
  return isQuoted ? quoted(reader, place, opening) : READERS[place.syntax](reader, place);
}

/** In a setting, a backtick is a password's first character, unless another closes the value. */
function beginsPassword(reader: Reader, { isTight }: Place, { quote, end }: Opening): boolean {
  if (quote !== "`" || !isTight) return false;
  const close = closingQuote(reader, end, quote);
  return close < 0 || !AFTER_STRING.test(reader.at(close + 1));
}

function quoted(reader: Reader, place: Place, { quote, end: start, isLong }: Opening): TextSpan | undefined {
  const closed = (isLong ? closingQuotes : closingQuote)(reader, start, quote);
  const end = closed < 0 && quote === "'" ? literalEnd(reader, start) : closed;
  if (end < 0 || continuesWord(reader, end + quote.length)) return undefined;
  if (isLong) return spanIfSecret(reader, place, trimmed(reader, { start, end }), "string");
  const isVariable = place.name.isVariable && (place.isTight || place.syntax === "line");
  return spanIfSecret(reader, place, { start, end }, isVariable ? "variable" : "string");
}

/** Between single quotes, YAML and shells take a backslash as it is, so one may come last. */
function literalEnd(reader: Reader, start: number): number {
  const end = reader.skip(start, IN_SINGLE_QUOTES);
  return reader.has(end, "'") && endsLine(reader, end + 1) ? end : -1;
}

function assignment(reader: Reader, place: Place): TextSpan | undefined {
  if (place.isTight) return header(reader, place) ?? tight(reader, place);
  return header(reader, place) ?? block(reader, place) ?? onNextLine(reader, place) ?? bare(reader, place);
}

/** A YAML block scalar. One that holds armor or a whole document is left to be scanned for what is in it. */
function block(reader: Reader, place: Place): TextSpan | undefined {
  const { value, key = 0 } = place;
  if (reader.at(value) !== "|" && reader.at(value) !== ">") return undefined;
  const indent = indentAt(reader.text, key);
  const indicator = reader.skipSpaces(reader.skip(value, BLOCK_INDICATOR));
  const first = indent < 0 ? undefined : lineAfter(reader, indicator);
  if (!first || first.indent <= indent || DOCUMENT.test(reader.text.slice(first.start, first.end))) return undefined;
  const range = spanIfSecret(reader, place, first, "string") && blockAfter(reader, indicator, indent);
  return range && !MARKER.test(reader.text.slice(range.start, range.end))
    ? spanOf(reader, range, "credential-name")
    : undefined;
}

/** A formatter moves a long value to the line after its name, perhaps in parentheses. */
function onNextLine(reader: Reader, place: Place): TextSpan | undefined {
  const isWrapped = reader.at(place.value) === "(";
  const line = lineAfter(reader, isWrapped ? place.value + 1 : place.value);
  const [, opening = "", word = ""] = (line && LONE_WORD.exec(reader.text.slice(line.start, line.end))) ?? [];
  if (!line || line.indent < 2 || !isEncodedToken(word)) return undefined;
  const start = line.start + opening.length;
  return spanIfSecret(reader, place, { start, end: start + word.length }, "string");
}
