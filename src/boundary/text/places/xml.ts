/** Credentials in the text of XML elements. An attribute is read as any other `name="value"`. */
import type { TextSpan } from "../finder.ts";
import { GAP, trimmed } from "../lines.ts";
import { behind, isQuote, type Reader } from "../reader.ts";
import { LABEL, LONGEST_VALUE, QUOTE } from "../values/quoted.ts";
import { spanIfSecret } from "../values/values.ts";
import { type CredentialNames, endingAt } from "./names.ts";
import type { Place } from "./place.ts";

/** Where the element before or around gives the name: a plist, a property of Hadoop or Spring. */
const NAMED_TAG = behind(
  `(?:<(?:name|key)>${LABEL}</(?:name|key)| name=${QUOTE}${LABEL}${QUOTE})>(?:${GAP})?<(?:value|string)`,
  "i",
);
const NAMED_BY_ATTRIBUTE = behind(
  `<(?:entry|string|item|property|param|parameter|setting|secret|variable|env) (?:name|key)=${QUOTE}${LABEL}${QUOTE}`,
  "i",
);
const TAG = behind(String.raw`<(?:[\w-]{1,32}:)?([\w.-]{1,64})(?: [\w:-]{1,32}=${QUOTE}[^<>"']{0,160}["']){0,3}`);

const [VALUE, STRING] = ["value", "string"].map((word) => endingAt(word, word.length));

const IN_ELEMENT = new RegExp(`[^<>]{0,${LONGEST_VALUE}}`, "y");
const IN_CDATA = /(?:[^\]<]|<(?!!)|\](?!\]>)){0,2048}/y;
const CDATA = "<![CDATA[";

/** The place that the end of an opening tag makes, if the tag has a credential's name or is given one. */
export function elementAfter(reader: Reader, bracket: number, names: CredentialNames): Place | undefined {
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

export function elementText(reader: Reader, place: Place): TextSpan | undefined {
  const text = { start: place.value, end: reader.skip(place.value, IN_ELEMENT) };
  const range = trimmed(reader, text);
  if (range.start === range.end && reader.has(text.end, CDATA)) {
    const start = text.end + CDATA.length;
    const end = reader.skip(start, IN_CDATA);
    return reader.has(end, "]]>") || reader.isCutAt(end)
      ? spanIfSecret(reader, place, { start, end }, "string")
      : undefined;
  }
  const isClosed = reader.has(text.end, "</") || (reader.isCutAt(text.end) && range.start === text.start);
  return isClosed ? spanIfSecret(reader, place, range, "string") : undefined;
}
