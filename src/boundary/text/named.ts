/** Reads the value at a credential's place, to the end that its quotes or its syntax give it. */
import { isPlaceholder } from "../names.ts";
import type { Span } from "./finder.ts";
import { blockAfter, indentAt, lineAfter, type Range } from "./lines.ts";
import { isReference } from "./lookalikes.ts";
import type { Place, Syntax } from "./places.ts";
import { closingQuote, closingQuotes, LONGEST_VALUE, type Opening, openingAt } from "./quoted.ts";
import { isQuote, isSpace, type Reader } from "./reader.ts";
import { isInSignedLink } from "./signed-link.ts";
import { urlPassword } from "./url-password.ts";
import {
  certaintyOf,
  type Form,
  isCookieList,
  isEncodedToken,
  isSecret,
  isTokenLike,
  MARKER,
  mayBeginSecret,
} from "./values.ts";

type Read = (reader: Reader, place: Place) => Span | undefined;

// Each run stops at whatever lets its kind of value begin, so no text is read twice by one kind.
const runWithout = (characters: string) => new RegExp(`[^"'\`\\\\${characters}]{0,${LONGEST_VALUE}}`, "y");
const BARE = runWithout("\\s→");
const IN_QUERY = runWithout("\\s?&#<>),");
const IN_CONNECTION_STRING = runWithout("\\s;<");
const IN_MAPPING = runWithout("\\s,{}");
const IN_ARGUMENTS = runWithout("\\s,{}()[");
const COOKIES = runWithout("\\r\\n:");
const REST_OF_LINE = runWithout("\\r\\n");
const IN_ELEMENT = new RegExp(`[^<>]{0,${LONGEST_VALUE}}`, "y");
const IN_CDATA = /(?:[^\]<]|<(?!!)|\](?!\]>)){0,2048}/y;
const SCHEME = /[A-Za-z-]{0,16}/y;
const TOKEN68 = new RegExp(`[\\w.~+/=:|%-]{0,${LONGEST_VALUE}}`, "y");
const BEARER_TOKEN = /[\w.~+/=%-]{0,16384}/y;
const BACKSLASHES = /\\{0,16}/y;
const BLOCK_INDICATOR = /[|>\d+-]{0,3}/y;
const PAIR_NAME = /[\w. ]{0,32}/y;
const REST_OF_MAPPING = /[^\r\n\\{}]{0,256}/y;
const CLOSING_BRACES = /[} ]{0,16}/y;
const IN_PGPASS = /(?:[^\s:"\\]|\\{1,8}:){0,256}/y;
/** The first line of armor, JSON, YAML or settings. */
const DOCUMENT = /^(?:-----|[[{#]|[\w.-]+(?::(?: |$)| = ))/;
const AFTER_DATABASE = /(?<=\b(?:server|host|database|databaseName|user|uid|user id)=[^\n]{1,160})/iy;

const NEXT_PAIR = /[;&,](?:[A-Za-z][\w.]*(?:=|$)|$)/;
const LONE_WORD = /^(\\*["']|)([\w+/=-]+)\1[,;]?$/;
const LAST_PUNCTUATION = /[.,;]$/;
const CAPITAL_FIRST = /^[A-Z_]/;
const WORD_CHARACTER = /\w/;
/** After a backslash, these make an escape that ends a word. */
const ENDS_WORD = /^[\snrt"'`\\]?$/;
const NUMBERED = /\d/;
const FLAG_OR_NUMBER = /^-|^\d+$/;
const CLOSES_CODE = /[})]/;

const CDATA = "<![CDATA[";
const SHORTEST_BEARER = 16;
const MOST_INNER_QUOTES = 4;
const LONGEST_CONTEXT = 512;
const SECTION = /(?:^|\s|\\n|")\+?\[[\w .-]+\](?:[\r\n]|\\+[nr])/;
/** The start of a YAML line that holds a flow mapping. */
const IN_FLOW_MAPPING = /(?<=(?:[\w-]:|-) \{[^\n;=()]{0,256})/y;
/** The blank space around the text of an element or a long string, plain or escaped. */
const LEADING_BLANKS = /^(?:\s|\\+[nrt])*/;
const TRAILING_BLANKS = /(?<=((?:\s|\\{1,8}[nrt]){0,96}))/y;

/** The secret at a place, if its value is one. */
export function secretAt(reader: Reader, place: Place): Span | undefined {
  const opening = UNQUOTED.has(place.syntax) ? undefined : openingAt(reader, place.value);
  return opening ? quoted(reader, place, opening) : READERS[place.syntax](reader, place);
}

const UNQUOTED: ReadonlySet<Syntax> = new Set(["element", "url", "pgpass", "bearer"]);

const READERS: Record<Syntax, Read> = {
  assignment: (reader, place) =>
    header(reader, place) ??
    (place.isTight ? tight(reader, place) : (block(reader, place) ?? onNextLine(reader, place) ?? bare(reader, place))),
  literal: onNextLine,
  query,
  connection,
  npmrc: (reader, place) =>
    judged(reader, place, { start: place.value, end: reader.skip(place.value, BARE) }, "setting"),
  flow: (reader, place) => header(reader, place) ?? flow(reader, place),
  argument,
  line: (reader, place) => judged(reader, place, { start: place.value, end: wordEnd(reader, place.value) }, "setting"),
  element,
  url: (reader, place) => urlPassword(reader, place.value),
  pgpass,
  bearer,
};

function judged(reader: Reader, { name }: Place, { start, end }: Range, form: Form): Span | undefined {
  const value = reader.text.slice(start, end);
  const found = isSecret(value, name, form) || (reader.isCutAt(end) && mayBeginSecret(value, name));
  return found ? spanOf(reader, { start, end }, "credential-name") : undefined;
}

function spanOf(reader: Reader, { start, end }: Range, rule: string): Span {
  return { start, end, rule, certainty: certaintyOf(reader.text.slice(start, end)) };
}

function quoted(reader: Reader, place: Place, { quote, end: start, isLong }: Opening): Span | undefined {
  const end = (isLong ? closingQuotes : closingQuote)(reader, start, quote);
  if (end < 0 || WORD_CHARACTER.test(reader.at(end + quote.length))) return undefined;
  if (isLong) return judged(reader, place, trimmed(reader, { start, end }), "string");
  const isVariable = place.name.isVariable && (place.isTight || place.syntax === "line");
  return judged(reader, place, { start, end }, isVariable ? "variable" : "string");
}

function trimmed(reader: Reader, range: Range): Range {
  const start = range.start + (LEADING_BLANKS.exec(reader.text.slice(range.start, range.end))?.[0].length ?? 0);
  return { start, end: Math.max(start, range.end - (reader.captured(range.end, TRAILING_BLANKS)?.length ?? 0)) };
}

function query(reader: Reader, place: Place): Span | undefined {
  const span = judged(reader, place, { start: place.value, end: reader.skip(place.value, IN_QUERY) }, "setting");
  return span && !isInSignedLink(reader, span) ? span : undefined;
}

function connection(reader: Reader, place: Place): Span | undefined {
  const end = reader.skip(place.value, IN_CONNECTION_STRING);
  // Minified code has `;password=value;` too, but seldom with a capital.
  const isSetting = CAPITAL_FIRST.test(place.name.text) || reader.follows(place.value, AFTER_DATABASE);
  return judged(reader, place, { start: place.value, end }, isSetting ? "setting" : "expression");
}

/** A value among others on its line: in a YAML flow mapping, a call or a log's record. */
function flow(reader: Reader, place: Place): Span | undefined {
  const inMapping = reader.follows(place.value, IN_FLOW_MAPPING);
  const end = reader.skip(place.value, inMapping ? IN_MAPPING : IN_ARGUMENTS);
  const next = reader.at(reader.skipSpaces(end));
  if (!",})".includes(next) && !endsLine(reader, end)) return undefined;
  const isYaml = inMapping && closesLine(reader, end);
  return judged(reader, place, { start: place.value, end }, isYaml ? "scalar" : "expression");
}

function closesLine(reader: Reader, index: number): boolean {
  const brace = reader.skip(index, REST_OF_MAPPING);
  return reader.at(brace) === "}" && endsLine(reader, reader.skip(brace, CLOSING_BRACES));
}

/** The word after a flag, where a help text has a description. */
function argument(reader: Reader, place: Place): Span | undefined {
  const range = { start: place.value, end: wordEnd(reader, place.value) };
  const word = reader.text.slice(range.start, range.end);
  const isValue = isTokenLike(word) || NUMBERED.test(word) || reader.isCutAt(range.end);
  return isValue && !FLAG_OR_NUMBER.test(word) ? judged(reader, place, range, "scalar") : undefined;
}

function element(reader: Reader, place: Place): Span | undefined {
  const text = { start: place.value, end: reader.skip(place.value, IN_ELEMENT) };
  const range = trimmed(reader, text);
  if (range.start === range.end && reader.has(text.end, CDATA)) {
    const start = text.end + CDATA.length;
    const end = reader.skip(start, IN_CDATA);
    return reader.has(end, "]]>") || reader.isCutAt(end) ? judged(reader, place, { start, end }, "string") : undefined;
  }
  const isClosed = reader.has(text.end, "</") || (reader.isCutAt(text.end) && range.start === text.start);
  return isClosed ? judged(reader, place, range, "string") : undefined;
}

function pgpass(reader: Reader, place: Place): Span | undefined {
  const end = reader.skip(place.value, IN_PGPASS);
  if (!endsLine(reader, end)) return undefined;
  const isEchoed = reader.text[end - 1] === "'";
  return judged(reader, place, { start: place.value, end: isEchoed ? end - 1 : end }, "setting");
}

function bearer(reader: Reader, { name, value: start }: Place): Span | undefined {
  let end = reader.skip(start, BEARER_TOKEN);
  const isCut = reader.isCutAt(end) && mayBeginSecret(reader.text.slice(start, end), name);
  while (reader.text[end - 1] === ".") end--;
  const token = reader.text.slice(start, end);
  const isToken = token.length >= SHORTEST_BEARER && isTokenLike(token) && !isPlaceholder(token) && !isReference(token);
  return isToken || isCut ? spanOf(reader, { start, end }, "bearer") : undefined;
}

function header(reader: Reader, { name, value }: Place): Span | undefined {
  if (name.words.endsWith("cookie")) return cookies(reader, value);
  if (!name.words.endsWith("authorization")) return undefined;
  const start = reader.skip(value, SCHEME) + 1;
  if (reader.at(start - 1) !== " ") return undefined;
  const end = reader.skip(start, TOKEN68);
  const token = reader.text.slice(start, end);
  const found = (isTokenLike(token) && !isPlaceholder(token)) || (reader.isCutAt(end) && mayBeginSecret(token, name));
  return found ? spanOf(reader, { start, end }, "authorization-header") : undefined;
}

/** Cookies run to the end of their line, past the colons of a date, a value or a marker. */
function cookies(reader: Reader, start: number): Span | undefined {
  const first = reader.text.slice(start, reader.skip(start, COOKIES));
  if (!isCookieList(first) && !first.endsWith("=[stripped")) return undefined;
  const list = reader.text.slice(start, reader.skip(start, REST_OF_LINE)).trimEnd();
  return isCookieList(list) ? spanOf(reader, { start, end: start + list.length }, "cookie-header") : undefined;
}

/** A YAML block scalar. One that holds armor or a whole document is left to be scanned for what is in it. */
function block(reader: Reader, place: Place): Span | undefined {
  const { value, key = 0 } = place;
  if (reader.at(value) !== "|" && reader.at(value) !== ">") return undefined;
  const indent = indentAt(reader.text, key);
  const indicator = reader.skipSpaces(reader.skip(value, BLOCK_INDICATOR));
  const first = indent < 0 ? undefined : lineAfter(reader, indicator);
  if (!first || first.indent <= indent || DOCUMENT.test(reader.text.slice(first.start, first.end))) return undefined;
  const range = judged(reader, place, first, "string") && blockAfter(reader, indicator, indent);
  return range && !MARKER.test(reader.text.slice(range.start, range.end))
    ? spanOf(reader, range, "credential-name")
    : undefined;
}

/** A value without quotes after `name:` or `name =`. Only a plain token is one in the middle of a line. */
function bare(reader: Reader, place: Place): Span | undefined {
  const range = { start: place.value, end: wordEnd(reader, place.value) };
  if (range.end === range.start) return undefined;
  const word = reader.text.slice(range.start, range.end).replace(LAST_PUNCTUATION, "");
  const isLast = endsLine(reader, range.end);
  if (isEncodedToken(word) && (isLast || isSpace(reader.at(range.end))))
    return judged(reader, place, { start: range.start, end: range.start + word.length }, "setting");
  return isLast
    ? judged(reader, place, range, isScalar(reader, place, range.end) ? "scalar" : "expression")
    : undefined;
}

/** A value without quotes in `NAME=value`, which ends its line or is a word of a command or a log. */
function tight(reader: Reader, place: Place): Span | undefined {
  const { text } = reader;
  const { name, value: start, key = 0 } = place;
  const end = wordEnd(reader, start);
  if (end === start) return undefined;
  const isLast = endsLine(reader, end);
  const isDotted = name.text.includes(".");
  const indent = indentAt(text, key);
  const pair = name.isVariable || (isDotted && indent >= 0) ? undefined : nextPair(reader, { start, end });
  if (pair !== undefined) return judged(reader, place, { start, end: pair }, "setting");
  if (!isLast && !isSpace(reader.at(end))) return undefined;
  const last = text.charAt(end - 1);
  if (last === "," && !name.isVariable) return judged(reader, place, { start, end: end - 1 }, "expression");
  if (CAPITAL_FIRST.test(name.text)) {
    const endsCommand = last === ";" && !(isLast && name.isVariable);
    return judged(reader, place, { start, end: endsCommand ? end - 1 : end }, "setting");
  }
  // A program indents its arguments and ends its statements, while a diff adds one character.
  const isProperty = isLast && last !== ";" && (isDotted || indent === 0 || indent === 1);
  return judged(reader, place, { start, end }, isProperty ? "setting" : "expression");
}

/** Where the first value of a connection string, a form or Helm's `--set` ends. */
function nextPair(reader: Reader, { start, end }: Range): number | undefined {
  const sign = reader.text.slice(start, end).search(NEXT_PAIR);
  if (sign < 0) return undefined;
  return reader.at(reader.skip(start + sign + 1, PAIR_NAME)) === "=" ? start + sign : undefined;
}

/** A formatter moves a long value to the line after its name. */
function onNextLine(reader: Reader, place: Place): Span | undefined {
  const line = lineAfter(reader, place.value);
  const [, opening = "", word = ""] = (line && LONE_WORD.exec(reader.text.slice(line.start, line.end))) ?? [];
  if (!line || line.indent < 2 || !isEncodedToken(word)) return undefined;
  const start = line.start + opening.length;
  return judged(reader, place, { start, end: start + word.length }, "string");
}

/** Whether a line is one of YAML or of an INI file, as far as its neighbours show. */
function isScalar(reader: Reader, { key = 0, value }: Place, end: number): boolean {
  const { text } = reader;
  const indent = indentAt(text, key);
  if (indent < 0) return false;
  if (text.slice(key, value).includes("="))
    return indent <= 1 && SECTION.test(text.slice(Math.max(0, key - LONGEST_CONTEXT), key));
  const next = lineAfter(reader, end);
  return !next || !CLOSES_CODE.test(text.charAt(next.start));
}

/** A word goes on past a quote or a backslash that lies within it. */
function wordEnd(reader: Reader, start: number): number {
  let end = reader.skip(start, BARE);
  for (let count = 0; count < MOST_INNER_QUOTES && end > start && end < start + LONGEST_VALUE; count++) {
    const escaped = reader.skip(end, BACKSLASHES);
    const character = reader.at(escaped);
    const isInnerQuote = (isQuote(character) || character === "`") && WORD_CHARACTER.test(reader.at(escaped + 1));
    if (!isInnerQuote && (escaped === end || ENDS_WORD.test(character))) break;
    end = reader.skip(escaped + 1, BARE);
  }
  return end;
}

/** A line also ends at a comment, at an escaped line break, and with the string that holds it. */
function endsLine(reader: Reader, index: number): boolean {
  const at = reader.skipSpaces(index);
  const next = reader.at(at);
  if (next === "" || next === "\n" || next === "\r" || next === "#") return true;
  const escaped = next === "\\" ? reader.skip(at, BACKSLASHES) : at;
  const character = reader.at(escaped);
  if (escaped > at && (character === "n" || character === "r")) return true;
  return at === index && (isQuote(character) || character === "`") && !WORD_CHARACTER.test(reader.at(escaped + 1));
}
