/**
 * A secret comes back spelled as it was found. The exception is JSON's escapes: a model that moves a value into a JSON
 * string, or out of one, would add or drop them, and can't do that to a marker.
 */
import { isCredentialName } from "./names.ts";
import type { Steps } from "./rewrite.ts";

/** What a secret was found in: JSON in text, `other` text that only begins like JSON, or a `field` of its own. */
export type Syntax = "json" | "other" | "field";

interface Spelled {
  value: string;
  syntax?: Syntax;
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: JSON escapes them
const ESCAPED_IN_JSON = /["\\\x00-\x1f]/;
const STARTS_AS_JSON = /^\s*[[{]/;
const LONGEST_LINE = 4096;

export function startsAsJson(text: string): boolean {
  return STARTS_AS_JSON.test(text);
}

/** Gives a text's syntax for each secret in it whose spelling would depend on that. */
export function syntaxIn(text: string): (secret: string) => Syntax | undefined {
  let syntax: Syntax | undefined;
  return (secret) => {
    if (!ESCAPED_IN_JSON.test(secret) || !startsAsJson(text)) return undefined;
    syntax ??= parsed(text) === undefined ? "other" : "json";
    return syntax;
  };
}

export function syntaxOfField(secret: string): Syntax | undefined {
  return ESCAPED_IN_JSON.test(secret) ? "field" : undefined;
}

/** A secret as it was found, and without its escapes. */
export function spellingsOf({ value, syntax }: Spelled): string[] {
  const unescaped = syntax === "json" ? parsed(`"${value}"`) : undefined;
  return typeof unescaped === "string" ? [value, unescaped] : [value];
}

/** Gives the spelling that each secret needs in a text of a request, where its marker stands from `start` to `end`. */
export function spellingIn(text: string, at: Steps) {
  const syntaxHere = syntaxIn(text);
  return ({ value, syntax }: Spelled, start: number, end: number): string => {
    if (syntax === "other" || !ESCAPED_IN_JSON.test(value)) return value;
    const unescaped = parsed(`"${value}"`);
    if (syntax !== "json") {
      const breaksJson = (syntax === "field" || unescaped === undefined) && syntaxHere(value) === "json";
      return breaksJson ? JSON.stringify(value).slice(1, -1) : value;
    }
    const before = text
      .slice(Math.max(0, start - LONGEST_LINE), start)
      .split("\n")
      .at(-1);
    const after = text.slice(end, end + LONGEST_LINE).split("\n")[0];
    // A marker alone may be the piece of a file that an edit looks for.
    const mayBePiece = end - start === text.length && !isCredentialName(String(at.at(-1)));
    const staysInJson = mayBePiece || `${before}${after}`.includes('"') || syntaxHere(value) === "json";
    return staysInJson || typeof unescaped !== "string" ? value : unescaped;
  };
}

function parsed(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}
