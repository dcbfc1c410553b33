/** Tells a marker that stands for a secret, whole or damaged, from text that only talks about markers. */
import { lineNumberAt } from "../text/lines.ts";
import type { CredentialNames } from "../text/places/names.ts";
import { standsAsCredential } from "../text/places/places.ts";
import { MARKER_START, marker, REF_LENGTH } from "./markers.ts";
import { type JsonPath, type Keyword, keywordFor, rewriteTexts } from "./rewrite.ts";

/** A marker as a model may leave it: cut short, without its brackets, escaped for a pattern, or encoded for a URL. */
const MENTION = /(\[|%5B)?stripped(?::|%3A) ?([\w-]{1,64})(?:(?::|%3A) ?([\w-]{0,64}))?(\])?/gi;
const REF = new RegExp(`^[a-z2-7]{${REF_LENGTH}}$`);
/** What documentation writes in place of a rule or a REF. */
const PLACEHOLDER = /^(?:rule|name|kind|type|ref|id|x+|)$/i;
/** Where code has a value and prose has none: after `=`, in a URL, at the start of a string, or alone on a line. */
const AS_VALUE = /(?<=[=/]|[=:,([{]\s{0,32}\\{0,7}["'])|(?<=^[ \t]{0,64})(?=\S{1,128}$)/my;

export const MARKER_KEYWORD: Keyword = { ...keywordFor(MARKER_START), word: "stripped" };

export interface Mention {
  text: string;
  at: JsonPath;
  line(): number;
  rule: string;
  /** Present if the marker is whole. */
  ref: string | undefined;
  /** Whether it is `[stripped:RULE]` without a REF, as markers in a caller's message are. */
  isPlain: boolean;
  /** Whether it replaces a secret, judging by its form and by the text before it. */
  standsForSecret: boolean;
}

/** Every marker in a JSON value, and whatever looks like one. */
export function markersIn(value: unknown, names: CredentialNames): Mention[] {
  const found: Mention[][] = [];
  rewriteTexts(value, MARKER_KEYWORD, (text, { at }) => {
    found.push(mentionsIn(text, [...at], names));
    return text;
  });
  return found.flat();
}

function mentionsIn(text: string, at: JsonPath, names: CredentialNames): Mention[] {
  return [...text.matchAll(MENTION)].flatMap(({ 0: whole, 1: opening, 2: rule = "", 3: ref, index: start }) => {
    const isRef = REF.test(ref ?? "");
    if (!opening && !isRef) return [];
    AS_VALUE.lastIndex = start;
    const isValue = () => whole === text.trim() || AS_VALUE.test(text) || standsAsCredential(text, start, names);
    return {
      text: whole,
      at,
      line: () => lineNumberAt(text, start),
      rule,
      ref: isRef && whole === marker(rule, ref) ? ref : undefined,
      isPlain: whole === marker(rule),
      standsForSecret: isRef || (!PLACEHOLDER.test(rule) && (!PLACEHOLDER.test(ref ?? "") || isValue())),
    };
  });
}
