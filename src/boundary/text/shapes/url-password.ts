import type { TextSpan } from "../finder.ts";
import { isPlaceholder } from "../places/names.ts";
import type { Reader } from "../reader.ts";
import { certaintyOf } from "../values/certainty.ts";
import { looksGenerated } from "../values/generated.ts";
import { isReference } from "../values/lookalikes.ts";
import { MARKER } from "../values/values.ts";

const AUTHORITY = /[^\s/"'`<>\\]{0,2048}/y;
/** A port with an address somewhere after it, or the word that documentation puts here. */
const NO_PASSWORD = /^(?:\d{1,5}[?#,;)|]|(?:pass(?:word|wd)?|pwd?|secret|token)\]?$)/i;
const TO_HOST = /[^\s@:?#"'`<>\\]{0,128}/y;
const PORT_AND_PATH = /^\d{0,5}\//;
const PORT = /^\d{0,5}\W?$/;

/** The password at `start` in `scheme://user:password@host`. */
export function urlPassword(reader: Reader, start: number): TextSpan | undefined {
  const stop = authorityEnd(reader, start);
  const authority = reader.text.slice(start, stop);
  const at = authority.lastIndexOf("@");
  const isBegun = at < 0 && reader.isCutAt(stop) && !PORT.test(authority);
  if (at < 1 && !isBegun) return undefined;
  const password = isBegun ? authority : authority.slice(0, at);
  if (isPlaceholder(password) || isReference(password) || MARKER.test(password) || NO_PASSWORD.test(password))
    return undefined;
  return { start, end: start + password.length, rule: "url-password", certainty: certaintyOf(password) };
}

/** A slash ends the authority, unless it lies within a generated password that nobody encoded. */
function authorityEnd(reader: Reader, start: number): number {
  const end = reader.skip(start, AUTHORITY);
  if (reader.at(end) !== "/" || reader.text.slice(start, end).includes("@")) return end;
  const sign = reader.skip(end, TO_HOST);
  const password = reader.text.slice(start, sign);
  const isPassword = reader.at(sign) === "@" && !PORT_AND_PATH.test(password) && looksGenerated(password);
  return isPassword ? sign + 1 : end;
}
