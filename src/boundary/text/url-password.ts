import { isPlaceholder } from "../names.ts";
import { certaintyOf } from "./certainty.ts";
import type { Span } from "./finder.ts";
import { isReference } from "./lookalikes.ts";
import type { Reader } from "./reader.ts";
import { MARKER } from "./values.ts";

const AUTHORITY = /[^\s/"'`<>\\]{0,2048}/y;
/** A port with an address somewhere after it, or the word that documentation puts here. */
const NO_PASSWORD = /^(?:\d{1,5}[?#,;)|]|(?:pass(?:word|wd)?|pwd?|secret|token)\]?$)/i;
const PORT = /^\d{0,5}\W?$/;

/** The password at `start` in `scheme://user:password@host`. */
export function urlPassword(reader: Reader, start: number): Span | undefined {
  const stop = reader.skip(start, AUTHORITY);
  const authority = reader.text.slice(start, stop);
  const at = authority.lastIndexOf("@");
  const isBegun = at < 0 && reader.isCutAt(stop) && !PORT.test(authority);
  if (at < 1 && !isBegun) return undefined;
  const password = isBegun ? authority : authority.slice(0, at);
  if (isPlaceholder(password) || isReference(password) || MARKER.test(password) || NO_PASSWORD.test(password))
    return undefined;
  return { start, end: start + password.length, rule: "url-password", certainty: certaintyOf(password) };
}
