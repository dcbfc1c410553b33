/** Finds the places in a text where a credential's value goes. Each is recognised only by the text before it. */
import { ANY_MARKER } from "../../markers/markers.ts";
import { indentAt } from "../lines.ts";
import { behind, characterTable, isQuote, MAX_SPACES, Reader } from "../reader.ts";
import { MAX_BACKSLASHES, openingAt, QUOTE } from "../values/quoted.ts";
import { givenName } from "./given-names.ts";
import { LEADS, PASSWORD } from "./leads.ts";
import { type CredentialNames, endingAt, type Name, nameOf } from "./names.ts";
import type { Place, PlaceSyntax, Sign } from "./place.ts";
import { elementAfter } from "./xml.ts";

const LONGEST_NAME = 64;
/** The longest distance between a value and the separator or the lead of its place. */
const LONGEST_DISTANCE = 160;
const LONGEST_CONTEXT = 1024;

const [COLON, BRACKET, BACKSLASH, SQUARE_BRACKET] = [58, 62, 92, 93];
const NAME = characterTable(/[\w.-]/);
const NEVER_FIRST = characterTable(/[\s/:"'`<>\\]/);
const SPACES = characterTable(/[ \t]/);
const CAPITAL_FIRST = /^[A-Z_]/;
const CLOSERS = characterTable(/["'\]]/);
const QUOTES = characterTable(/["']/);

/** Names that are a credential's only in one syntax. */
const IN_QUERY = new Map(["key", "Key"].map((name) => [name, nameOf(name, "key")]));
const IN_CONNECTION = new Map(["PWD", "pwd"].map((name) => [name, nameOf("Pwd", "credential")]));
const TYPES = ["str", "string", "String", "&str", "SecretStr", "Optional[str]"];
/** What may come between a colon and its value: a type, a YAML tag, or the end of Markdown's bold. */
const BEFORE_VALUE = [...TYPES.map((type) => `${type} = `), "!!str ", "** "];
const ANCHOR = /[\w-]{0,32}/y;
/** What may lie between a place and its value, besides a quote. */
const OPENS_VALUE = /^(?:<!\[CDATA\[|(?:Basic|Bearer|[Tt]oken) |[|>][+-]?\r?\n +)?$/;
/** What looks like the start of a name and is not: the rest of an escape, a file and a line's number, a dash. */
const FALSE_START =
  /(?:(?<=\\)(?:u[\da-fA-F]{4}|[nrt]))?(?:(?:(?<=\/)[\w.-]{1,48}?|[\w-]{0,48}\.\w{1,16})-\d{1,7}-|\d{0,7}-{1,2})?/y;

const AFTER_USER = behind(String.raw`(?::\/\/| (?:-u ?|--user[ =])${QUOTE}?)(?:[\w.%+@~$-]{0,128}|${ANY_MARKER})`);
const AFTER_URL_USER = behind(String.raw`:\/\/[^\s/]{0,128}`);
const AFTER_DSN_USER = behind(String.raw`\b[a-z]\w{0,31}`);
const IN_DSN = /[^\s:("'`\\]{0,128}/y;
const AFTER_NETWORK = behind("@(?:tcp|unix)");
const PG_FIELD = String.raw`(?:\*|[A-Za-z_][\w.@-]{0,63})`;
const AFTER_PGPASS_USER = behind(
  String.raw`(?:(?:\*|localhost|[\w-]\.[\w-]{1,63}):(?:\*|\d{4,5})|[a-z\d]:(?:\*|\d?[56]43\d)):${PG_FIELD}:${PG_FIELD}`,
);
const AFTER_QUERY_SIGN = behind(String.raw`(?:[?&]|[\w/]#)\$?|&amp;|\\u0026`);
/** A word of a command or a line begins after a blank, and then perhaps a dash, a comment's sign, a flag or a file. */
const AFTER_BLANK = behind(
  String.raw`(?:^|[\s"'\x60→]|\\[nrt])\+?(?:[\w./-]{1,128}:){0,3}(?:[-#*]{0,3}|--[a-z-]{1,32}=)`,
);
/** npm writes a registry before the name: `//registry.example/:_authToken=`. */
const AFTER_REGISTRY = behind(String.raw`(?:^|[\s"'+:-]|\\[nt])//[\w.:@/-]{1,128}/:`);
const AFTER_SEMICOLON = behind("; ?");
const AFTER_COMMA_OR_BRACKET = behind(String.raw`[,{(\[] ?`);
const AFTER_TERNARY = behind(String.raw`\? ?${QUOTE}`);
/** A shell has a message after the sign in `${NAME:?message}`. */
const WITHIN_EXPANSION = behind(String.raw`\$\{`);
const WITHIN_MARKER = behind(String.raw`\[stripped:`);
/** The first word of a name that prose spells with a space. */
const AFTER_QUALIFIER = behind(String.raw`\b(api|secret|access|private|license) `, "i");

/** The place that a separator opens, if any. */
export function placeAfter(reader: Reader, sign: Sign, names: CredentialNames): Place | undefined {
  const { separator, end } = sign;
  const { text } = reader;
  const code = text.charCodeAt(separator);
  if (code === BRACKET) return elementAfter(reader, separator, names);
  const password = code === COLON ? afterUser(reader, separator) : undefined;
  if (password) return password;
  const given = givenName(reader, sign, names);
  if (given === undefined && !names.mayEndAt(text, end)) return undefined;
  return afterName(reader, { separator, end, given }, names);
}

/** Whether a value that begins at `start` stands where a credential does, judged only by what comes before it. */
export function standsAsCredential(text: string, start: number, names: CredentialNames): boolean {
  const before = text.slice(Math.max(0, start - LONGEST_CONTEXT), start);
  const reader = new Reader(before);
  for (let at = before.length - 1; at >= Math.max(0, before.length - LONGEST_DISTANCE); at--) {
    const lead = LEADS.find(({ prefix }) => before.startsWith(prefix, at));
    const place = ":=>".includes(before.charAt(at))
      ? placeAfter(reader, signAt(before, at), names)
      : lead?.place(reader, at, names);
    if (!place) continue;
    const opening = openingAt(reader, place.value);
    if (!opening && place.syntax === "literal") continue;
    const between = before.slice(opening?.end ?? place.value);
    const mayBeBlank = opening?.isLong || place.syntax === "element";
    if (OPENS_VALUE.test(mayBeBlank ? between.trim() : between)) return true;
  }
  return false;
}

/** The password in a URL, `curl -u` or a `.pgpass` line. It is read from its own colon, as the user may be a token. */
function afterUser(reader: Reader, colon: number): Place | undefined {
  const value = colon + 1;
  if (value < reader.text.length && NEVER_FIRST[reader.text.charCodeAt(value)] === 1) return undefined;
  if (reader.follows(colon, AFTER_USER))
    return { name: PASSWORD, value, syntax: reader.follows(colon, AFTER_URL_USER) ? "url" : "argument" };
  if (isInGoDsn(reader, colon)) return { name: PASSWORD, value, syntax: "url" };
  return reader.follows(colon, AFTER_PGPASS_USER) ? { name: PASSWORD, value, syntax: "pgpass" } : undefined;
}

/** Go's MySQL driver takes `user:password@tcp(host)/database`, without a scheme. */
function isInGoDsn(reader: Reader, colon: number): boolean {
  if (!reader.follows(colon, AFTER_DSN_USER)) return false;
  const end = reader.skip(colon + 1, IN_DSN);
  return reader.at(end) === "(" && reader.follows(end, AFTER_NETWORK);
}

/** `given` is the name that another field gives, in place of the word before the separator. */
function afterName(
  reader: Reader,
  sign: { separator: number; end: number; given: Name | undefined },
  names: CredentialNames,
): Place | undefined {
  const { text } = reader;
  const { separator, end, given } = sign;
  const key = nameStart(text, end);
  const word = text.slice(key, end);
  const isEquals = text[separator] === "=";
  const inQuery = isEquals && end === separator && reader.follows(key, AFTER_QUERY_SIGN);
  const inConnection = isEquals && end === separator && !inQuery && reader.follows(key, AFTER_SEMICOLON);
  const qualifier = word.length === 3 ? reader.captured(key, AFTER_QUALIFIER) : undefined;
  const name =
    given ??
    names.inText(qualifier ? `${qualifier} ${word}` : word) ??
    (inQuery ? IN_QUERY.get(word) : inConnection ? IN_CONNECTION.get(word) : undefined);
  if (!name || reader.follows(key, WITHIN_MARKER) || reader.follows(key, AFTER_TERNARY)) return undefined;

  const next = reader.at(separator + 1);
  if (next === "?" && reader.follows(key, WITHIN_EXPANSION)) return undefined;
  // Here a value may begin with `=` or `>`, which elsewhere make an operator.
  const isSetting = () =>
    CAPITAL_FIRST.test(word) && (inConnection || (end === separator && indentAt(text, key) === 0));
  if (isEquals && next === "=" && !isSetting()) return undefined;
  const isArrow = next === (isEquals ? ">" : "=") && !(isEquals && isSetting());
  const afterSign = reader.skipSpaces(separator + (isArrow ? 2 : 1));
  const value = isEquals ? afterSign : afterAnnotation(reader, afterSign);
  const isTight = isEquals && end === separator && value === separator + 1;
  const place = (syntax: PlaceSyntax): Place => ({ name, syntax, value, key, isTight });

  if ((isArrow && !name.isVariable) || isQuote(text.charAt(separator - 1))) return place("literal");
  if (isTight && inQuery) return place("query");
  if (isTight && inConnection) return place("connection");
  if (reader.follows(key, AFTER_COMMA_OR_BRACKET)) return place("flow");
  if (isTight && reader.follows(key, AFTER_REGISTRY)) return place("npmrc");
  return place(reader.follows(key, AFTER_BLANK) || indentAt(text, key) >= 0 ? "assignment" : "literal");
}

/** Where the value after a colon begins, past a type or a YAML anchor. */
function afterAnnotation(reader: Reader, index: number): number {
  if (reader.at(index) !== "&" || reader.has(index, "&str "))
    return index + (BEFORE_VALUE.find((words) => reader.has(index, words))?.length ?? 0);
  const end = reader.skip(index + 1, ANCHOR);
  return end > index + 1 && reader.at(end) === " " ? end + 1 : index;
}

export function signAt(text: string, separator: number): Sign {
  const end = nameEnd(text, separator);
  return { separator, end, ending: endingAt(text, end) };
}

/** Steps back over the spaces and the closing quote between a name and its separator. */
function nameEnd(text: string, separator: number): number {
  for (let end = separator; end > 0; end--) {
    const code = text.charCodeAt(end - 1);
    if (SPACES[code] !== 1 || separator - end === MAX_SPACES) return CLOSERS[code] === 1 ? beforeQuote(text, end) : end;
  }
  return 0;
}

function beforeQuote(text: string, index: number): number {
  let end = index;
  if (end > 1 && text.charCodeAt(end - 1) === SQUARE_BRACKET && QUOTES[text.charCodeAt(end - 2)] === 1) end--;
  if (end === 0 || QUOTES[text.charCodeAt(end - 1)] !== 1) return end;
  const quote = --end;
  while (end > 0 && quote - end < MAX_BACKSLASHES && text.charCodeAt(end - 1) === BACKSLASH) end--;
  return end;
}

export function nameStart(text: string, end: number): number {
  let start = end;
  while (start > 0 && end - start < LONGEST_NAME && NAME[text.charCodeAt(start - 1)] === 1) start--;
  FALSE_START.lastIndex = start;
  FALSE_START.test(text);
  return Math.min(FALSE_START.lastIndex, end);
}
