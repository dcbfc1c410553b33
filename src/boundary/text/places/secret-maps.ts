/** The generated values of a YAML mapping under `secrets` or the like, whose keys only say what each is for. */
import type { TextSpan } from "../finder.ts";
import { entryOf, indentAt, lineAfter } from "../lines.ts";
import type { Reader } from "../reader.ts";
import { isEncodedToken, spanIfSecret } from "../values/values.ts";
import { endingAt, ifGenerated, isAttribute, nameOf } from "./names.ts";
import type { Sign } from "./place.ts";
import { nameStart } from "./places.ts";

const LONGEST_MAP = 4096;
const PLURAL = /^(?:secrets|passwords|api[-_]?keys)$/i;
export const MAP_KEYS = ["secrets", "passwords", "keys"];
const [SECRETS, PASSWORDS, KEYS] = MAP_KEYS.map((word) => endingAt(word, word.length));
const ENTRY = { name: ifGenerated(nameOf("secret", "credential")) };

export function secretsOfMap(reader: Reader, sign: Sign): TextSpan[] | undefined {
  const { ending } = sign;
  return ending === SECRETS || ending === PASSWORDS || ending === KEYS ? secretsBelow(reader, sign) : undefined;
}

/** Reading stops at anything nested, so no line is read for two mappings. */
function secretsBelow(reader: Reader, { separator, end }: Sign): TextSpan[] | undefined {
  const { text } = reader;
  const key = nameStart(text, end);
  const outer = PLURAL.test(text.slice(key, end)) ? indentAt(text, key) : -1;
  let line = outer < 0 ? undefined : lineAfter(reader, separator + 1);
  const indent = line?.indent ?? outer;
  if (indent <= outer) return undefined;
  const secrets: TextSpan[] = [];
  for (; line?.indent === indent && !line.isItem && line.end < end + LONGEST_MAP; line = lineAfter(reader, line.end)) {
    const entry = entryOf(text, line);
    if (!entry || isAttribute(entry.key) || !isEncodedToken(text.slice(entry.value.start, entry.value.end))) continue;
    const secret = spanIfSecret(reader, ENTRY, entry.value, "string");
    if (secret) secrets.push(secret);
  }
  return secrets.length > 0 ? secrets : undefined;
}
