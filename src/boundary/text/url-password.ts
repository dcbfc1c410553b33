import { isPlaceholder } from "../names.ts";
import type { Span } from "./finder.ts";
import { flagValue } from "./named.ts";
import { characterTable, type Reader } from "./reader.ts";

const AFTER_USER = /(?<=(?::\/\/| (?:-u|--user) ["']?)(?:[\w.%+@~$-]{0,128}|\[stripped:[\w-]{1,64}\]))/y;
const NEVER_FIRST = characterTable(/[\s/:"'`<>\\]/);
const AUTHORITY = /[^\s/"'`<>\\]{0,2048}/y;
/** A port with an address somewhere after it, or the word that documentation puts here. */
const NO_PASSWORD = /^(?:\d{1,5}[?#,;)|]|(?:pass(?:word|wd)?|pwd?|secret|token)$)/i;

/** The password in `scheme://user:password@host` or `curl -u user:password`. It is read from its own colon, since the user may be a token. */
export function urlPassword(reader: Reader, colon: number): Span | undefined {
  const { text } = reader;
  const start = colon + 1;
  if (start < text.length && NEVER_FIRST[text.charCodeAt(start)] === 1) return undefined;
  if (!reader.follows(colon, AFTER_USER)) return undefined;
  let user = colon;
  while (text[user - 1] !== "/" && text[user - 1] !== " ") user--;
  if (text[user - 1] === " ") return flagValue(reader, start, "password");
  let end = reader.skip(start, AUTHORITY) - 1;
  while (end > start && text[end] !== "@") end--;
  if (end <= start) return undefined;
  const password = text.slice(start, end);
  if (isPlaceholder(password) || (password.length > 1 && NO_PASSWORD.test(password))) return undefined;
  return { start, end, rule: "url-password", certainty: "certain" };
}
