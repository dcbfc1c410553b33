/** The values of `Authorization` and `Cookie` lines, and a token after `Bearer`. */
import type { TextSpan } from "../finder.ts";
import type { Reader } from "../reader.ts";
import { isReference } from "../values/lookalikes.ts";
import { LONGEST_VALUE } from "../values/quoted.ts";
import { isCookieList, isTokenLike, mayBeginSecret, spanOf } from "../values/values.ts";
import { runWithout } from "../values/words.ts";
import { isPlaceholder } from "./names.ts";
import type { Place } from "./place.ts";

const COOKIES = runWithout("\\r\\n:");
const REST_OF_LINE = runWithout("\\r\\n");
const SCHEME = /[A-Za-z-]{0,16}/y;
const TOKEN68 = new RegExp(`[\\w.~+/=:|%-]{0,${LONGEST_VALUE}}`, "y");
const BEARER_TOKEN = /[\w.~+/=%-]{0,16384}/y;
const SHORTEST_BEARER = 16;

export function header(reader: Reader, { name, value }: Place): TextSpan | undefined {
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
function cookies(reader: Reader, start: number): TextSpan | undefined {
  const first = reader.text.slice(start, reader.skip(start, COOKIES));
  if (!isCookieList(first) && !first.endsWith("=[stripped")) return undefined;
  const list = reader.text.slice(start, reader.skip(start, REST_OF_LINE)).trimEnd();
  return isCookieList(list) ? spanOf(reader, { start, end: start + list.length }, "cookie-header") : undefined;
}

export function bearer(reader: Reader, { name, value: start }: Place): TextSpan | undefined {
  let end = reader.skip(start, BEARER_TOKEN);
  const isCut = reader.isCutAt(end) && mayBeginSecret(reader.text.slice(start, end), name);
  while (reader.text[end - 1] === ".") end--;
  const token = reader.text.slice(start, end);
  const isToken = token.length >= SHORTEST_BEARER && isTokenLike(token) && !isPlaceholder(token) && !isReference(token);
  return isToken || isCut ? spanOf(reader, { start, end }, "bearer") : undefined;
}
