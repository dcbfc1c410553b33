/** Private keys in PEM (RFC 7468) or OpenPGP armor (RFC 9580), however their lines are quoted, escaped or numbered. */
import type { TextSpan } from "../finder.ts";
import type { Reader } from "../reader.ts";

export const BEGIN = "-----BEGIN ";
export const END = "-----END ";
const DASHES = "-----";
const LONGEST_BODY = 16_384;
const LABEL = /[A-Z0-9 ]{0,40}/y;
const HEADERS = /(?:[^-]|-(?!-)){0,320}/y;
const BODY = new RegExp(`(?:[^-]|-(?!-)){0,${LONGEST_BODY}}`, "y");
const MATERIAL = /(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{32}/;
const BEGUN = /^(?:\s|\\+[nr])+[A-Za-z0-9+/]+$/;
/** A full line may have a file's name and a number before it. */
const LINES = /(?:[\s\\]{0,32}[A-Za-z0-9+/=]{16,}|\r?\n[^\n]{0,160}?[-:\t→][ \t]{0,32}[A-Za-z0-9+/]{60,}={0,2})+/y;
const LINE_BREAK = /\r?\n|(?:\\+r)?\\+n/g;
const FULL_LINE = /(?:(?<![A-Za-z0-9+/\\])|(?<=\\[nt]))[A-Za-z0-9+/]{44,77}={0,2}$/;
/** OpenPGP has a checksum after its last line. */
const MAX_SHORT_LINES = 2;

export function privateKey(reader: Reader, start: number): TextSpan | undefined {
  const { text } = reader;
  const body = afterLabel(reader, start + BEGIN.length);
  if (body === undefined) return undefined;
  // Code and prose name the first line without a key after it.
  const material = text.slice(body, reader.skip(body, HEADERS)).search(MATERIAL);
  if (material < 0 && !reader.isCutAt(reader.skip(body, HEADERS))) return undefined;
  const bodyEnd = reader.skip(body, BODY);
  if (reader.isCutAt(bodyEnd) && (material >= 0 || BEGUN.test(text.slice(body)))) return keyAt(start, bodyEnd);
  if (material < 0) return undefined;
  // A diff or grep may have put a dash of its own before the last line.
  const lastLine = [bodyEnd, bodyEnd + 1].find((at) => reader.has(at, END));
  if (lastLine !== undefined) {
    const labelEnd = reader.skip(lastLine + END.length, LABEL);
    const end = reader.has(labelEnd, DASHES) ? labelEnd + DASHES.length : labelEnd;
    // A stream waits for the next character, which shows how the key is quoted.
    reader.at(end);
    return keyAt(start, end);
  }
  // The key was cut short.
  LINES.lastIndex = material;
  LINES.test(text.slice(body, bodyEnd));
  return keyAt(start, body + LINES.lastIndex);
}

/** The last lines of a key whose start is out of view, as in the tail of a file or in a diff. */
export function endOfPrivateKey(reader: Reader, at: number): TextSpan | undefined {
  const end = afterLabel(reader, at + END.length);
  if (end === undefined) return undefined;
  const before = reader.text.slice(Math.max(0, at - LONGEST_BODY), at);
  const origin = Math.max(0, before.lastIndexOf(DASHES));
  const breaks = [...before.slice(origin).matchAll(LINE_BREAK)].map(({ index }) => origin + index);
  let start: number | undefined;
  for (const [count, lineEnd] of breaks.toReversed().entries()) {
    const line = FULL_LINE.exec(before.slice(Math.max(0, lineEnd - 80), lineEnd));
    if (line) start = at - before.length + lineEnd - line[0].length;
    else if (start !== undefined || count >= MAX_SHORT_LINES) break;
  }
  return start === undefined ? undefined : keyAt(start, end);
}

/** Where the first or last line of a key's armor ends, if it is a private key's. */
function afterLabel(reader: Reader, label: number): number | undefined {
  const end = reader.skip(label, LABEL);
  const isPrivate = reader.text.endsWith("PRIVATE KEY", end) || reader.text.endsWith("PRIVATE KEY BLOCK", end);
  return isPrivate && reader.has(end, DASHES) ? end + DASHES.length : undefined;
}

function keyAt(start: number, end: number): TextSpan {
  return { start, end, rule: "private-key", certainty: "certain" };
}
