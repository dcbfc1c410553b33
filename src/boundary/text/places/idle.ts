/** Most separators in a text belong to program code. This fast path rules them out by reading a few characters. */
import { GIVEN_KEYS } from "./given-names.ts";
import { MANIFEST_KEYS } from "./kubernetes.ts";
import { type CredentialNames, endingAt } from "./names.ts";
import { MAP_KEYS } from "./secret-maps.ts";

const [SPACE, COLON, EQUALS, SMALL_A] = [32, 58, 61, 97];
/** The last letters of the words that are not credential names but may still lead to a secret. */
const KEYS = new Uint8Array(1 << 15);
for (const key of [...GIVEN_KEYS, ...MANIFEST_KEYS, ...MAP_KEYS]) KEYS[endingAt(key, key.length)] = 1;

/** Whether `at` is the separator of a `word=`, `word =` or `word: ` whose lower-case word can't lead to a secret. */
export function isIdleSeparator(text: string, at: number, names: CredentialNames): boolean {
  if (at < 2 || at + 1 >= text.length) return false;
  const code = text.charCodeAt(at);
  if (code !== EQUALS && (code !== COLON || text.charCodeAt(at + 1) !== SPACE)) return false;
  let end = at;
  let last = text.charCodeAt(end - 1);
  if (last === SPACE) last = text.charCodeAt(--end - 1);
  if (last < SMALL_A) return false;
  const ending = endingAt(text, end);
  return KEYS[ending] === 0 && !names.hasEnding(ending);
}
