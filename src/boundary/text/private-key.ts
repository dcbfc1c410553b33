/** Private keys in PEM (RFC 7468) or OpenPGP armor (RFC 9580), however their lines are quoted or escaped. */
import type { Span } from "./finder.ts";
import type { Reader } from "./reader.ts";

export const BEGIN = "-----BEGIN ";
const END = "-----END ";
const DASHES = "-----";
const LABEL = /[A-Z0-9 ]{0,40}/y;
const HEADERS = /(?:[^-]|-(?!-)){0,320}/y;
const BODY = /(?:[^-]|-(?!-)){0,16384}/y;
const MATERIAL = /(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{32}/;
const BEGUN = /^(?:\s|\\+[nr])+[A-Za-z0-9+/]+$/;
const LINES = /(?:[\s\\]{0,32}[A-Za-z0-9+/=]{16,})+/y;

export function privateKey(reader: Reader, start: number): Span | undefined {
  const { text } = reader;
  const labelEnd = reader.skip(start + BEGIN.length, LABEL);
  const isPrivate = text.endsWith("PRIVATE KEY", labelEnd) || text.endsWith("PRIVATE KEY BLOCK", labelEnd);
  if (!isPrivate || !reader.has(labelEnd, DASHES)) return undefined;
  const body = labelEnd + DASHES.length;
  // Code and prose name the first line without a key after it.
  const material = text.slice(body, reader.skip(body, HEADERS)).search(MATERIAL);
  if (material < 0 && !reader.isCutAt(reader.skip(body, HEADERS))) return undefined;
  const bodyEnd = reader.skip(body, BODY);
  const upTo = (end: number): Span => ({ start, end, rule: "private-key", certainty: "certain" });
  if (reader.isCutAt(bodyEnd) && (material >= 0 || BEGUN.test(text.slice(body)))) return upTo(bodyEnd);
  if (material < 0) return undefined;
  if (reader.has(bodyEnd, END)) {
    const end = reader.skip(bodyEnd + END.length, LABEL);
    return upTo(reader.has(end, DASHES) ? end + DASHES.length : end);
  }
  // The key was cut short.
  LINES.lastIndex = material;
  LINES.test(text.slice(body, bodyEnd));
  return upTo(body + LINES.lastIndex);
}
