import { isPlaceholder } from "../names.ts";
import type { Span } from "./finder.ts";
import { flagValue } from "./named.ts";
import { characterTable, type Reader } from "./reader.ts";

const AFTER_USER = /(?<=(?::\/\/|( -u| --user) ["']?)(?:[\w.%+@~$-]{0,128}|\[stripped:[\w-]{1,64}\]))/y;
const NEVER_FIRST = characterTable(/[\s/:"'`<>\\]/);
const AUTHORITY = /[^\s/"'`<>\\]{0,2048}/y;
/** A port with an address somewhere after it, or the word that documentation puts here. */
const NO_PASSWORD = /^(?:\d{1,5}[?#,;)|]|(?:pass(?:word|wd)?|pwd?|secret|token)$)/i;

/** The password in `scheme://user:password@host` or `curl -u user:password`. It is read from its own colon, since the user may be a token. */
export function urlPassword(reader: Reader, colon: number): Span | undefined {
  const { text } = reader;
  const start = colon + 1;
  if (start < text.length && NEVER_FIRST[text.charCodeAt(start)] === 1) return undefined;
  AFTER_USER.lastIndex = colon;
  const user = AFTER_USER.exec(text);
  if (!user) return undefined;
  if (user[1]) return flagValue(reader, start, "password");
  const rest = text.slice(start, reader.skip(start, AUTHORITY));
  let length = rest.length - 1;
  while (length > 0 && rest[length] !== "@") length--;
  if (length <= 0) return undefined;
  const password = rest.slice(0, length);
  if (isPlaceholder(password) || NO_PASSWORD.test(password)) return undefined;
  return { start, end: start + password.length, rule: "url-password" };
}
