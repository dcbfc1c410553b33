/** Fields such as `value`, which say nothing by themselves and take their name from a field beside or around them. */
import { entryOf, GAP, indentAt, lineAfter } from "../lines.ts";
import { behind, type Reader } from "../reader.ts";
import { LABEL, QUOTE, quoteAt } from "../values/quoted.ts";
import { type CredentialNames, endingAt, ifGenerated, type Name } from "./names.ts";
import type { Sign } from "./place.ts";

/** Returns the name that another field gives to the field before a separator. */
type NameSource = (reader: Reader, sign: Sign, names: CredentialNames) => Name | null;

/** From the key of an object to a key within it: any in JSON, or the first in YAML or a program. */
const INTO_OBJECT = String.raw`${QUOTE}?(?:: ?\{(?:[^{}]{0,160}["'])?|:(?: ?\{)?${GAP})(?<!\w)`;
const KEYED_SECTION =
  "(jwt|tokens?|auth|authentication|api|encryption|signing|hmac)(?:[-_]?(?:settings|options|config))?";

/** A Kubernetes `env`, or an attribute in XML. */
const BESIDE_NAME = behind(
  `(?:<|(?:name|key)${QUOTE}? {0,8}[:=] ?${QUOTE}?)${LABEL}${QUOTE}?${GAP}${QUOTE}?value`,
  "i",
);
/** An output in Terraform's state. */
const WITHIN_NAME = behind(`${LABEL}${INTO_OBJECT}value`);
const WITHIN_VARIABLE = behind(String.raw`variable ${QUOTE}${LABEL}${QUOTE} \{[^{}]{1,256}default`);
/** The settings of ASP.NET have `"Jwt": { "Key": … }`. */
const WITHIN_SECTION = behind(`${KEYED_SECTION}${INTO_OBJECT}key`, "i");

const FIRST_OF_ITEM = "- value";
const TOKEN = /\S{0,12}/y;
const SHORTEST_TOKEN = 12;
const TO_BLANK = /[^\s\\]{0,256}/y;

const NAME_SOURCES: Record<string, NameSource[]> = {
  value: [labelled(BESIDE_NAME), nested(labelled(WITHIN_NAME)), nameBelow],
  default: [labelled(WITHIN_VARIABLE)],
  key: [nested(labelled(WITHIN_SECTION, " key"))],
};
export const GIVEN_KEYS = Object.keys(NAME_SOURCES);
const BY_ENDING = new Map(Object.entries(NAME_SOURCES).map(([key, sources]) => [endingAt(key, key.length), sources]));

/** The credential's name that another field gives to the one before a separator. */
export function givenName(reader: Reader, sign: Sign, names: CredentialNames): Name | undefined {
  const sources = BY_ENDING.get(sign.ending);
  if (!sources) return undefined;
  for (const source of sources) {
    const name = source(reader, sign, names);
    if (name) return name;
  }
  return undefined;
}

function labelled(lookbehind: RegExp, suffix = ""): NameSource {
  return (reader, { end }, names) => {
    const label = reader.captured(end, lookbehind);
    return label === undefined ? null : names.inText(label + suffix);
  };
}

/** The name of the object around a field is a weak clue, so it is sought only for a long word after a colon. */
function nested(source: NameSource): NameSource {
  return (reader, sign, names) => {
    const { separator } = sign;
    const isLong = reader.text[separator] === ":" && reader.skip(separator + 2, TOKEN) - separator > SHORTEST_TOKEN;
    const name = isLong ? source(reader, sign, names) : null;
    return name && ifGenerated(name);
  };
}

/** An item of a YAML list whose `name` is on the line after its `value`. */
function nameBelow(reader: Reader, { end }: Sign, names: CredentialNames): Name | null {
  const { text } = reader;
  if (!text.endsWith(FIRST_OF_ITEM, end) || !reader.has(end, ": ")) return null;
  const line = lineAfter(reader, wordEnd(reader, end + ": ".length));
  const entry = line && !line.isItem && line.indent === indentAt(text, end - "value".length) && entryOf(text, line);
  return entry && entry.key === "name" ? names.inText(text.slice(entry.value.start, entry.value.end)) : null;
}

/** A word may be in quotes, which may be escaped. */
function wordEnd(reader: Reader, start: number): number {
  let end = reader.skip(start, TO_BLANK);
  for (let quotes = 0; quotes < 2; quotes++) {
    const quote = quoteAt(reader, end);
    if (quote !== "") end = reader.skip(end + quote.length, TO_BLANK);
  }
  return end;
}
