/** Values that follow a credential's name: in JSON, `.env`, YAML, headers, queries and connection strings. */
import { type CredentialNames, isPlaceholder, type Name } from "../names.ts";
import type { Span } from "./finder.ts";
import { closingQuote, LONGEST_VALUE, MOST_BACKSLASHES, quoteAt } from "./quoted.ts";
import { characterTable, isQuote, isSpace, MOST_SPACES, type Reader } from "./reader.ts";
import {
  isBareSecret,
  isCookieList,
  isQuotedSecret,
  isSettingSecret,
  isTokenLike,
  isVariableSecret,
  isWordSecret,
  SHORTEST_VALUE,
} from "./values.ts";

const LONGEST_NAME = 64;
const NAME = characterTable(/[\w.-]/);
const OPENS_LINE = characterTable(/[\s"'`]/);

// Each run stops at whatever lets its kind of value begin, so no text is read twice by one kind.
const runWithout = (characters: string) => new RegExp(`[^"'\`\\\\${characters}]{0,${LONGEST_VALUE}}`, "y");
const BARE = runWithout("\\s");
const IN_QUERY = runWithout("\\s?&#<>),");
const IN_CONNECTION_STRING = runWithout("\\s;");
const IN_NPMRC = runWithout("\\s:");
const COOKIES = runWithout("\\r\\n:");
const REST_OF_LINE = runWithout("\\r\\n");
const SCHEME = /[A-Za-z-]{0,16}/y;
const TOKEN68 = new RegExp(`[\\w.~+/=:|-]{0,${LONGEST_VALUE}}`, "y");
const BACKSLASHES = /\\{0,16}/y;
const LETTER_U = 117;
const TYPES = ["str = ", "string = "];
const AFTER_NAME = /(?<=name"?: ?"?([\w.-]{1,64})"?[\s,]{1,64}"?value)/y;
const AFTER_TERNARY = /(?<=\? ?["'])/y;
const AFTER_SEMICOLON = /(?<=; ?)/y;

/** The secret after the `:` or `=` at `separator`, if a credential's name comes before it. */
export function namedValue(reader: Reader, separator: number, names: CredentialNames): Span | undefined {
  const { text } = reader;
  const end = nameEnd(text, separator);
  if (end < 2) return undefined;
  const paired = pairedName(text, end);
  if (paired === undefined && !names.mayEndAt(text, end)) return undefined;
  let start = end;
  while (start > 0 && end - start < LONGEST_NAME && NAME[text.charCodeAt(start - 1)] === 1) start--;
  const opener = start === 0 ? "\n" : text.charAt(start - 1);
  // After a backslash, the first letter belongs to an escape such as \n.
  const name = names.inText(paired ?? text.slice(opener === "\\" ? start + 1 : start, end));
  if (!name) return undefined;

  const isArrow = reader.at(separator + 1) === (text[separator] === "=" ? ">" : "=");
  const value = skipType(reader, reader.skipSpaces(separator + (isArrow ? 2 : 1)));
  const quote = quoteAt(reader, value);
  if (quote)
    return reader.follows(start, AFTER_TERNARY) ? undefined : quoted(reader, value + quote.length, quote, name);
  if (isArrow || isQuote(text.charAt(separator - 1))) return undefined;

  const isTight = text[separator] === "=" && end === separator && value === separator + 1;
  if (isTight) {
    if (opener === "?" || opener === "&" || opener === "#") return parameter(reader, value, IN_QUERY, name);
    if (opener === ":" && text[start] === "_") return parameter(reader, value, IN_NPMRC, name);
    if (reader.follows(start, AFTER_SEMICOLON)) return parameter(reader, value, IN_CONNECTION_STRING, name);
  }
  if (opener !== "\\" && OPENS_LINE[opener.charCodeAt(0)] !== 1) return undefined;
  return header(reader, value, name) ?? bare(reader, value, name, isTight);
}

/** The name that the line before gives to a `value`, as in a Kubernetes `env`. */
function pairedName(text: string, end: number): string | undefined {
  if (text.charCodeAt(end - 2) !== LETTER_U || !text.endsWith("value", end)) return undefined;
  AFTER_NAME.lastIndex = end;
  return AFTER_NAME.exec(text)?.[1];
}

/** In `password: str = "…"`, the value comes after the type. */
function skipType(reader: Reader, index: number): number {
  if (reader.at(index) !== "s") return index;
  return index + (TYPES.find((type) => reader.has(index, type))?.length ?? 0);
}

/** Steps back over the spaces and the closing quote between a name and its separator. */
function nameEnd(text: string, separator: number): number {
  let end = separator;
  while (end > 0 && separator - end < MOST_SPACES && isSpace(text.charAt(end - 1))) end--;
  if (end > 1 && text[end - 1] === "]" && isQuote(text.charAt(end - 2))) end--;
  if (end === 0 || !isQuote(text.charAt(end - 1))) return end;
  const quote = --end;
  while (end > 0 && quote - end < MOST_BACKSLASHES && text[end - 1] === "\\") end--;
  return end;
}

function quoted(reader: Reader, start: number, quote: string, name: Name): Span | undefined {
  const end = closingQuote(reader, start, quote);
  if (end < 0 || /\w/.test(reader.at(end + quote.length))) return undefined;
  return isQuotedSecret(reader.text.slice(start, end), name)
    ? { start, end, rule: "credential-name", certainty: "certain" }
    : undefined;
}

function parameter(reader: Reader, start: number, run: RegExp, name: Name): Span | undefined {
  const end = reader.skip(start, run);
  const value = reader.text.slice(start, end);
  // Minified code has `;password=value;` too, but seldom with a capital.
  const mayBeCode = run === IN_CONNECTION_STRING && !/^[A-Z]/.test(name.text);
  return (mayBeCode ? isBareSecret : isSettingSecret)(value, name)
    ? { start, end, rule: "credential-name", certainty: "certain" }
    : undefined;
}

function header(reader: Reader, value: number, name: Name): Span | undefined {
  if (name.header === "cookie") {
    const cookies = reader.text.slice(value, reader.skip(value, COOKIES)).trimEnd();
    return isCookieList(cookies) ? cookieSpan(reader, value, cookies) : undefined;
  }
  if (name.header !== "authorization") return undefined;
  const start = reader.skip(value, SCHEME) + 1;
  if (reader.at(start - 1) !== " ") return undefined;
  const end = reader.skip(start, TOKEN68);
  const token = reader.text.slice(start, end);
  return isTokenLike(token) && !isPlaceholder(token)
    ? { start, end, rule: "authorization-header", certainty: "certain" }
    : undefined;
}

/** Cookies run to the end of their line, past the colons of a date or a value. */
function cookieSpan(reader: Reader, start: number, first: string): Span {
  const rest = reader.text.slice(start, reader.skip(start + first.length, REST_OF_LINE));
  return { start, end: start + rest.trimEnd().length, rule: "cookie-header", certainty: "certain" };
}

/** A value without quotes ends its line, or is a word of a command or a log: `NAME=value`, `--name=value`. */
function bare(reader: Reader, start: number, name: Name, isTight: boolean): Span | undefined {
  const stop = reader.skip(start, BARE);
  if (stop - start < SHORTEST_VALUE) return undefined;
  const isLast = endsLine(reader, stop);
  if (!isLast && !(isTight && isSpace(reader.at(stop)))) return undefined;
  const isVariable = isTight && name.text === name.text.toUpperCase();
  const end = isVariable && !isLast && reader.text[stop - 1] === ";" ? stop - 1 : stop;
  const isSecret = isVariable ? isVariableSecret : isLast ? isBareSecret : isWordSecret;
  return isSecret(reader.text.slice(start, end), name)
    ? { start, end, rule: "credential-name", certainty: "certain" }
    : undefined;
}

/** The word at `start`, which a flag such as `--password` came before. */
export function flagValue(reader: Reader, start: number, flag: string): Span | undefined {
  const end = reader.skip(start, BARE);
  const isSecret = isWordSecret(reader.text.slice(start, end), { text: flag, ambiguous: false });
  return isSecret && reader.text[start] !== "-"
    ? { start, end, rule: "credential-name", certainty: "certain" }
    : undefined;
}

/** A line also ends at a comment, at an escaped line break, and with the string that holds it. */
function endsLine(reader: Reader, index: number): boolean {
  const at = reader.skipSpaces(index);
  const next = reader.at(at);
  if (next === "" || next === "\n" || next === "\r" || next === "#") return true;
  const escaped = next === "\\" ? reader.skip(at, BACKSLASHES) : at;
  const character = reader.at(escaped);
  if (escaped > at && (character === "n" || character === "r")) return true;
  return at === index && (isQuote(character) || character === "`") && !/\w/.test(reader.at(escaped + 1));
}
