/** Values without quotes, in settings, commands, queries and connection strings, where a program's code may be too. */
import type { TextSpan } from "../finder.ts";
import { indentAt, lineAfter, type Range } from "../lines.ts";
import type { Place } from "../places/place.ts";
import { isSpace, type Reader } from "../reader.ts";
import { isInSignedLink } from "../shapes/signed-link.ts";
import { isEncodedToken, isTokenLike, spanIfSecret } from "./values.ts";
import { endsLine, pairEnd, runWithout, valueEnd, wordEnd } from "./words.ts";

const IN_QUERY = runWithout("\\s?&#<>),");
const IN_CONNECTION_STRING = runWithout("\\s;<");
const IN_NPMRC = runWithout("\\s:");
const IN_MAPPING = runWithout("\\s,{}");
const IN_ARGUMENTS = runWithout("\\s,{}()[");
const IN_PGPASS = /(?:[^\s:"\\]|\\{1,8}:){0,256}/y;
const PAIR_NAME = /[\w. ]{0,32}/y;
const REST_OF_MAPPING = /[^\r\n\\{}]{0,256}/y;
const CLOSING_BRACES = /[} ]{0,16}/y;

const AFTER_DATABASE = /(?<=\b(?:server|host|database|databaseName|user|uid|user id)=[^\n]{1,160})/iy;
/** The start of a YAML line that holds a flow mapping. */
const IN_FLOW_MAPPING = /(?<=(?:[\w-]:|-) \{[^\n;=()]{0,256})/y;
/** The head of a section of an INI file. */
const SECTION = /(?:^|\s|\\n|")\+?\[[\w .-]+\](?:[\r\n]|\\+[nr])/;
const LONGEST_CONTEXT = 512;

const NEXT_PAIR = /[;&,](?:[A-Za-z][\w.]*(?:=|$)|$)/;
const LAST_PUNCTUATION = /[.,;]$/;
const CAPITAL_FIRST = /^[A-Z_]/;
const NUMBERED = /\d/;
const FLAG_OR_NUMBER = /^-|^\d+$/;
const CLOSES_CODE = /[})]/;

/** A value without quotes after `name:` or `name =`. In the middle of a line, only an evident token is a secret. */
export function bare(reader: Reader, place: Place): TextSpan | undefined {
  const range = { start: place.value, end: valueEnd(reader, place.value) };
  if (range.end === range.start) return undefined;
  const word = reader.text.slice(range.start, range.end).replace(LAST_PUNCTUATION, "");
  const isLast = endsLine(reader, range.end);
  if (isEncodedToken(word) && (isLast || isSpace(reader.at(range.end))))
    return spanIfSecret(reader, place, { start: range.start, end: range.start + word.length }, "setting");
  return isLast
    ? spanIfSecret(reader, place, range, isScalar(reader, place, range.end) ? "scalar" : "expression")
    : undefined;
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

/** A value without quotes in `NAME=value`, which ends its line or is a word of a command or a log. */
export function tight(reader: Reader, place: Place): TextSpan | undefined {
  const { text } = reader;
  const { name, value: start, key = 0 } = place;
  const first = !name.isVariable && CAPITAL_FIRST.test(name.text) ? pairEnd(reader, start) : undefined;
  if (first !== undefined && reader.at(first) === ";" && beginsPair(reader, first + 1))
    return spanIfSecret(reader, place, { start, end: first }, "setting");
  const end = valueEnd(reader, start);
  if (end === start) return undefined;
  const isLast = endsLine(reader, end);
  const isDotted = name.text.includes(".");
  const indent = indentAt(text, key);
  const pair = name.isVariable || (isDotted && indent >= 0) ? undefined : nextPair(reader, { start, end });
  if (pair !== undefined) return spanIfSecret(reader, place, { start, end: pair }, "setting");
  if (!isLast && !isSpace(reader.at(end))) return undefined;
  const last = text.charAt(end - 1);
  if (last === "," && !name.isVariable) return spanIfSecret(reader, place, { start, end: end - 1 }, "expression");
  if (CAPITAL_FIRST.test(name.text)) {
    const endsCommand = last === ";" && !(isLast && name.isVariable);
    return spanIfSecret(reader, place, { start, end: endsCommand ? end - 1 : end }, "setting");
  }
  // A program indents its arguments and ends its statements, while a diff adds one character.
  const isProperty = isLast && last !== ";" && (isDotted || indent === 0 || indent === 1);
  return spanIfSecret(reader, place, { start, end }, isProperty ? "setting" : "expression");
}

/** Where the first value of a connection string, a form or Helm's `--set` ends. */
function nextPair(reader: Reader, { start, end }: Range): number | undefined {
  const sign = reader.text.slice(start, end).search(NEXT_PAIR);
  if (sign < 0) return undefined;
  return beginsPair(reader, start + sign + 1) ? start + sign : undefined;
}

function beginsPair(reader: Reader, index: number): boolean {
  return reader.at(reader.skip(index, PAIR_NAME)) === "=";
}

/** A value among others on its line: in a YAML flow mapping, a call or a log's record. */
export function flow(reader: Reader, place: Place): TextSpan | undefined {
  const inMapping = reader.follows(place.value, IN_FLOW_MAPPING);
  const end = reader.skip(place.value, inMapping ? IN_MAPPING : IN_ARGUMENTS);
  const next = reader.at(reader.skipSpaces(end));
  if (!",})".includes(next) && !endsLine(reader, end)) return undefined;
  const isYaml = inMapping && closesLine(reader, end);
  return spanIfSecret(reader, place, { start: place.value, end }, isYaml ? "scalar" : "expression");
}

function closesLine(reader: Reader, index: number): boolean {
  const brace = reader.skip(index, REST_OF_MAPPING);
  return reader.at(brace) === "}" && endsLine(reader, reader.skip(brace, CLOSING_BRACES));
}

export function query(reader: Reader, place: Place): TextSpan | undefined {
  const span = spanIfSecret(reader, place, { start: place.value, end: reader.skip(place.value, IN_QUERY) }, "setting");
  return span && !isInSignedLink(reader, span) ? span : undefined;
}

export function connection(reader: Reader, place: Place): TextSpan | undefined {
  // Minified code has `;password=value;` too, but seldom with a capital.
  const isSetting = CAPITAL_FIRST.test(place.name.text) || reader.follows(place.value, AFTER_DATABASE);
  const end = (isSetting ? pairEnd(reader, place.value) : undefined) ?? reader.skip(place.value, IN_CONNECTION_STRING);
  return spanIfSecret(reader, place, { start: place.value, end }, isSetting ? "setting" : "expression");
}

export function npmrc(reader: Reader, place: Place): TextSpan | undefined {
  return spanIfSecret(reader, place, { start: place.value, end: reader.skip(place.value, IN_NPMRC) }, "setting");
}

/** The word after a flag, where a help text has a description. */
export function argument(reader: Reader, place: Place): TextSpan | undefined {
  const range = { start: place.value, end: wordEnd(reader, place.value) };
  const word = reader.text.slice(range.start, range.end);
  const isValue = isTokenLike(word) || NUMBERED.test(word) || reader.isCutAt(range.end);
  return isValue && !FLAG_OR_NUMBER.test(word) ? spanIfSecret(reader, place, range, "scalar") : undefined;
}

/** Any word, where nothing but a value stands: in a `.netrc` file, or after a Dockerfile's `ENV NAME`. */
export function word(reader: Reader, place: Place): TextSpan | undefined {
  return spanIfSecret(reader, place, { start: place.value, end: valueEnd(reader, place.value) }, "setting");
}

export function pgpass(reader: Reader, place: Place): TextSpan | undefined {
  const end = reader.skip(place.value, IN_PGPASS);
  if (!endsLine(reader, end)) return undefined;
  const isEchoed = reader.text[end - 1] === "'";
  return spanIfSecret(reader, place, { start: place.value, end: isEchoed ? end - 1 : end }, "setting");
}
