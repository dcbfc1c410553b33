/** The places in a text where a credential stands. Each is known by what comes before it, whatever its value. */
import { ANY_MARKER } from "../markers.ts";
import { type CredentialNames, endingAt, type Name, nameOf } from "../names.ts";
import { GAP, indentAt } from "./lines.ts";
import { MOST_BACKSLASHES, openingAt } from "./quoted.ts";
import { characterTable, isQuote, MOST_SPACES, Reader } from "./reader.ts";

/** Says where a value without quotes ends. A `literal` has quotes, and an `assignment` is any other `name: value`. */
export type Syntax =
  | "assignment"
  | "literal"
  | "query"
  | "connection"
  | "npmrc"
  | "flow"
  | "argument"
  | "line"
  | "element"
  | "url"
  | "pgpass"
  | "bearer";

export interface Place {
  name: Name;
  syntax: Syntax;
  /** Where the value begins, or its opening quote. */
  value: number;
  /** Where the name begins, for an assignment. */
  key?: number;
  /** No space lies around the `=`, as in a `.env` file or a command. */
  isTight?: boolean;
}

/** A `:`, `=` or `>`, and where the name before it ends. */
export interface Sign {
  separator: number;
  end: number;
}

/** Words that say, without a separator, that a credential follows. */
export interface Lead {
  prefix: string;
  place(reader: Reader, start: number, names: CredentialNames): Place | undefined;
}

const LONGEST_NAME = 64;
/** The most that lies between a value and the separator or the lead of its place. */
const LONGEST_APPROACH = 160;
const LONGEST_CONTEXT = 1024;

const [COLON, BRACKET, BACKSLASH, SQUARE_BRACKET] = [58, 62, 92, 93];

const PASSWORD = nameOf("password", "credential");
const TOKEN = nameOf("token", "ambiguous");
/** Names that are a credential's only in one syntax. */
const IN_QUERY = new Map(["key", "Key"].map((name) => [name, nameOf(name, "key")]));
const IN_CONNECTION = new Map(["PWD", "pwd"].map((name) => [name, nameOf("Pwd", "credential")]));

const NAME = characterTable(/[\w.-]/);
const NEVER_FIRST = characterTable(/[\s/:"'`<>\\]/);
const SPACES = characterTable(/[ \t]/);
const QUOTES = characterTable(/["']/);
const TYPES = ["str", "string", "String", "&str", "SecretStr", "Optional[str]"];
/** What may come between a separator and its value: a type, or the end of Markdown's bold. */
const BEFORE_VALUE = [...TYPES.map((type) => `${type} = `), "** "];

const behind = (source: string, flags = "") => new RegExp(`(?<=${source})`, `y${flags}`);
const QUOTE = String.raw`(?:\\{0,15}["'])`;
const LABEL = String.raw`([\w.:/-]{0,63}[A-Za-z])`;

const AFTER_USER = behind(String.raw`(?::\/\/| (?:-u ?|--user[ =])${QUOTE}?)(?:[\w.%+@~$-]{0,128}|${ANY_MARKER})`);
const AFTER_URL_USER = behind(String.raw`:\/\/[^\s/]{0,128}`);
const PG_FIELD = String.raw`(?:\*|[A-Za-z_][\w.@-]{0,63})`;
const AFTER_PGPASS_USER = behind(
  String.raw`(?:(?:\*|localhost|[\w-]\.[\w-]{1,63}):(?:\*|\d{4,5})|[a-z\d]:(?:\*|\d?[56]43\d)):${PG_FIELD}:${PG_FIELD}`,
);
const AFTER_QUERY_SIGN = behind(String.raw`(?:[?&]|[\w/]#)\$?|&amp;|\\u0026`);
/** A word of a command or a line begins after a blank, and then perhaps a dash, a comment's sign, a flag or a file. */
const AFTER_BLANK = behind(
  String.raw`(?:^|[\s"'\x60→]|\\[nrt])\+?(?:[\w./-]{1,128}:){0,2}(?:[-#*]{0,3}|--[a-z-]{1,32}=)`,
);
/** npm writes a registry before the name: `//registry.example/:_authToken=`. */
const AFTER_REGISTRY = behind(String.raw`(?:^|[\s"'+:-]|\\[nt])//[\w.:@/-]{1,128}/:`);
const AFTER_SEMICOLON = behind("; ?");
const AFTER_COMMA_OR_BRACKET = behind(String.raw`[,{(\[] ?`);
const AFTER_TERNARY = behind(String.raw`\? ?${QUOTE}`);
const WITHIN_MARKER = behind(String.raw`\[stripped:`);
/** The first word of a name that prose spells with a space. */
const AFTER_QUALIFIER = behind(String.raw`\b(api|secret|access|private|license) `, "i");

/** Where another field or tag gives the name: a Kubernetes `env`, an XML property, a plist, a Terraform variable. */
const NAMED_VALUE = behind(
  `(?:<|(?:name|key)${QUOTE}? {0,8}[:=] ?${QUOTE}?)${LABEL}${QUOTE}?${GAP}${QUOTE}?value`,
  "i",
);
const NAMED_DEFAULT = behind(String.raw`variable ${QUOTE}${LABEL}${QUOTE} \{[^{}]{1,256}default`);
const NAMED_TAG = behind(
  `(?:<(?:name|key)>${LABEL}</(?:name|key)| name=${QUOTE}${LABEL}${QUOTE})>(?:${GAP})?<(?:value|string)`,
  "i",
);
const NAMED_BY_ATTRIBUTE = behind(
  `<(?:entry|string|item|property|param|parameter|setting|secret|variable|env) (?:name|key)=${QUOTE}${LABEL}${QUOTE}`,
  "i",
);
const TAG = behind(String.raw`<(?:[\w-]{1,32}:)?([\w.-]{1,64})(?: [\w:-]{1,32}=${QUOTE}[^<>"']{0,160}["']){0,3}`);

const [VALUE, DEFAULT, STRING] = ["value", "default", "string"].map((word) => endingAt(word, word.length));

/** The place that a separator opens, if any. */
export function placeAfter(reader: Reader, { separator, end }: Sign, names: CredentialNames): Place | undefined {
  const { text } = reader;
  const code = text.charCodeAt(separator);
  if (code === BRACKET) return element(reader, separator, names);
  const password = code === COLON ? afterUser(reader, separator) : undefined;
  if (password) return password;
  const ending = endingAt(text, end);
  const named = ending === VALUE ? NAMED_VALUE : ending === DEFAULT ? NAMED_DEFAULT : undefined;
  const given = named && reader.captured(end, named);
  if (given === undefined && !names.mayEndAt(text, end)) return undefined;
  return afterName(reader, { separator, end, given }, names);
}

/** Whether a value that begins at `start` stands where a credential does, judged only by what comes before it. */
export function standsAsCredential(text: string, start: number, names: CredentialNames): boolean {
  const before = text.slice(Math.max(0, start - LONGEST_CONTEXT), start);
  const reader = new Reader(before);
  for (let at = before.length - 1; at >= Math.max(0, before.length - LONGEST_APPROACH); at--) {
    const lead = LEADS.find(({ prefix }) => before.startsWith(prefix, at));
    const place = ":=>".includes(before.charAt(at))
      ? placeAfter(reader, { separator: at, end: nameEnd(before, at) }, names)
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

/** What may lie between a place and its value, besides a quote. */
const OPENS_VALUE = /^(?:<!\[CDATA\[|(?:Basic|Bearer|[Tt]oken) |[|>][+-]?\r?\n +)?$/;

/** The password of a URL, of `curl -u` or of a `.pgpass` line. It is read from its own colon, as the user may be a token. */
function afterUser(reader: Reader, colon: number): Place | undefined {
  const value = colon + 1;
  if (value < reader.text.length && NEVER_FIRST[reader.text.charCodeAt(value)] === 1) return undefined;
  if (reader.follows(colon, AFTER_USER))
    return { name: PASSWORD, value, syntax: reader.follows(colon, AFTER_URL_USER) ? "url" : "argument" };
  return reader.follows(colon, AFTER_PGPASS_USER) ? { name: PASSWORD, value, syntax: "pgpass" } : undefined;
}

/** `given` is the name that another field gives, in place of the word before the separator. */
function afterName(
  reader: Reader,
  sign: Sign & { given: string | undefined },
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
    names.inText(given ?? (qualifier ? `${qualifier} ${word}` : word)) ??
    (inQuery ? IN_QUERY.get(word) : inConnection ? IN_CONNECTION.get(word) : undefined);
  if (!name || reader.follows(key, WITHIN_MARKER) || reader.follows(key, AFTER_TERNARY)) return undefined;

  const next = reader.at(separator + 1);
  const isLineOfVariable = () => name.isVariable && end === separator && indentAt(text, key) === 0;
  if (isEquals && next === "=" && !isLineOfVariable()) return undefined;
  const isArrow = next === (isEquals ? ">" : "=") && !(isEquals && isLineOfVariable());
  const afterSign = reader.skipSpaces(separator + (isArrow ? 2 : 1));
  const value = afterSign + (BEFORE_VALUE.find((words) => reader.has(afterSign, words))?.length ?? 0);
  const isTight = isEquals && end === separator && value === separator + 1;
  const place = (syntax: Syntax): Place => ({ name, syntax, value, key, isTight });

  if ((isArrow && !name.isVariable) || isQuote(text.charAt(separator - 1))) return place("literal");
  if (isTight && inQuery) return place("query");
  if (isTight && inConnection) return place("connection");
  if (reader.follows(key, AFTER_COMMA_OR_BRACKET)) return place("flow");
  if (isTight && reader.follows(key, AFTER_REGISTRY)) return place("npmrc");
  return place(reader.follows(key, AFTER_BLANK) || indentAt(text, key) >= 0 ? "assignment" : "literal");
}

/** Steps back over the spaces and the closing quote between a name and its separator. */
export function nameEnd(text: string, separator: number): number {
  let end = separator;
  while (end > 0 && separator - end < MOST_SPACES && SPACES[text.charCodeAt(end - 1)] === 1) end--;
  if (end > 1 && text.charCodeAt(end - 1) === SQUARE_BRACKET && QUOTES[text.charCodeAt(end - 2)] === 1) end--;
  if (end === 0 || QUOTES[text.charCodeAt(end - 1)] !== 1) return end;
  const quote = --end;
  while (end > 0 && quote - end < MOST_BACKSLASHES && text.charCodeAt(end - 1) === BACKSLASH) end--;
  return end;
}

/** What looks like the start of a name and is not: the rest of an escape, a line's number, a diff's or a flag's dash. */
const FALSE_START = /(?:(?<=\\)(?:u[\da-fA-F]{4}|[nrt]))?(?:\d{0,7}-{1,2})?/y;

export function nameStart(text: string, end: number): number {
  let start = end;
  while (start > 0 && end - start < LONGEST_NAME && NAME[text.charCodeAt(start - 1)] === 1) start--;
  FALSE_START.lastIndex = start;
  FALSE_START.test(text);
  return Math.min(FALSE_START.lastIndex, end);
}

function element(reader: Reader, bracket: number, names: CredentialNames): Place | undefined {
  const { text } = reader;
  if (bracket < 3) return undefined;
  const ending = endingAt(text, bracket);
  let label: string | undefined;
  if (ending === VALUE || ending === STRING) label = reader.captured(bracket, NAMED_TAG);
  else if (isQuote(text.charAt(bracket - 1)))
    label = reader.captured(bracket, NAMED_BY_ATTRIBUTE) ?? reader.captured(bracket, TAG);
  else if (names.mayEndAt(text, bracket)) label = reader.captured(bracket, TAG);
  const name = label === undefined ? null : names.inText(label);
  return name ? { name, syntax: "element", value: bracket + 1 } : undefined;
}

const WORD = new RegExp(String.raw`[\w.-]{0,${LONGEST_NAME}}`, "y");
const AFTER_NETRC_LOGIN = behind(
  String.raw`(?:machine {1,8}[\w-]{1,64}\.[\w.:-]{1,128}|(?:machine {1,8}[\w.:-]{1,128}|default)${GAP}login {1,8}[^\s\\]{1,96})${GAP}`,
);
const AFTER_SQL_USER = behind(String.raw`\b(?:with|login|encrypted|superuser|(?:user|role) [^\s]{1,64}) `, "i");
/** The flags that take a credential. Others, such as `--secret`, are often followed by a name or a description. */
const FLAG = /(?:password|token|api-key|client-secret|secret-key|access-key)$/;

/** A lead whose name follows it, and then a space: `ENV NAME value`, `--name value`. */
function namedBy(prefix: string, syntax: Syntax, accepted = /./): Lead {
  return {
    prefix,
    place(reader, start, names) {
      const end = reader.skip(start + prefix.length, WORD);
      const word = reader.text.slice(start + prefix.length, end);
      const name = reader.at(end) === " " && accepted.test(word) ? names.inText(word) : null;
      return name ? { name, syntax, value: reader.skipSpaces(end) } : undefined;
    },
  };
}

/** PHP's `define('NAME', 'value')`. */
function definition(reader: Reader, start: number, names: CredentialNames): Place | undefined {
  const opening = openingAt(reader, reader.skipSpaces(start + "define(".length));
  if (!opening) return undefined;
  const end = reader.skip(opening.end, WORD);
  const name = reader.has(end, `${opening.quote},`) ? names.inText(reader.text.slice(opening.end, end)) : null;
  return name ? { name, syntax: "literal", value: reader.skipSpaces(end + opening.quote.length + 1) } : undefined;
}

/** The word `password` in a `.netrc` file or in SQL. */
function afterPassword(reader: Reader, start: number): Place | undefined {
  const place = (syntax: Syntax) => ({ name: PASSWORD, syntax, value: reader.skipSpaces(start + "password".length) });
  if (reader.text[start] === "P" || reader.follows(start, AFTER_SQL_USER)) return place("literal");
  return reader.follows(start, AFTER_NETRC_LOGIN) ? place("line") : undefined;
}

/** SQL's `IDENTIFIED BY`, which may name a plugin: `IDENTIFIED WITH caching_sha2_password BY`. */
function identifiedBy(reader: Reader, start: number): Place | undefined {
  const isUpper = reader.text[start] === "I";
  const [withPlugin, by] = isUpper ? ["WITH ", "BY "] : ["with ", "by "];
  let at = start + "identified ".length;
  if (reader.has(at, withPlugin)) at = reader.skip(at + withPlugin.length, WORD) + 1;
  const isSql = reader.has(at, by) && (isUpper || reader.follows(start, AFTER_SQL_ACCOUNT));
  // Oracle takes a password without quotes, up to the statement's semicolon.
  return isSql ? { name: PASSWORD, syntax: "connection", value: reader.skipSpaces(at + by.length) } : undefined;
}

const AFTER_SQL_ACCOUNT = behind(String.raw`(?:["'\`]|(?:create|alter) user \S{1,64}) `, "i");

export const LEADS: readonly Lead[] = [
  namedBy("--", "argument", FLAG),
  namedBy("ENV ", "line"),
  { prefix: "define(", place: definition },
  { prefix: "password ", place: afterPassword },
  { prefix: "PASSWORD ", place: afterPassword },
  { prefix: "identified ", place: identifiedBy },
  { prefix: "IDENTIFIED ", place: identifiedBy },
  { prefix: "Bearer ", place: (_, start) => ({ name: TOKEN, syntax: "bearer", value: start + "Bearer ".length }) },
];
