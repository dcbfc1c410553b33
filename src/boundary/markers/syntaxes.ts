/** How each syntax escapes a value, and how to recognise the syntax from the characters around the value. */
import { attempt } from "../../../protocol/errors.ts";
import { escapeJson } from "../../../protocol/json.ts";

/**
 * A `block` is a value on lines of its own, with their indentation. A `field` is a string of its own in JSON data.
 * An `unknown` one has escapes that can't be decoded.
 */
export type Syntax = keyof typeof CODECS | `block:${string}`;

interface Codec {
  /** Unescapes a value. Returns undefined if the result would be ambiguous. */
  decode(spelled: string): string | undefined;
  /** Escapes a value. Returns undefined if the syntax can't express it. */
  encode(value: string): string | undefined;
}

const ENTITIES: Record<string, string> = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'" };
const ENTITY = /&(?:amp|lt|gt|quot|apos);/g;
const LONGEST_INDENT = 256;
const LINE_END = /^\r?\n/;

const identity = (text: string) => text;
const unless = (pattern: RegExp) => (text: string) => (pattern.test(text) ? undefined : text);
const unescapeJson = (spelled: string) => attempt((): string => JSON.parse(`"${spelled}"`));

const CODECS = {
  field: { decode: identity, encode: identity },
  bare: { decode: identity, encode: unless(/[\r\n]|\s#|^["'\s]/) },
  // A backslash is an escape in some languages' single quotes, and not in others'.
  single: { decode: unless(/\\/), encode: unless(/['\\]/) },
  double: { decode: (spelled) => unescapeJson(spelled) ?? unless(/\\/)(spelled), encode: escapeJson },
  json: { decode: unescapeJson, encode: escapeJson },
  xml: {
    decode: (spelled) => unless(/&#/)(spelled)?.replace(ENTITY, (entity) => ENTITIES[entity] ?? entity),
    encode: (value) => value.replace(/&(?!(?:amp|lt|gt|quot|apos);)/g, "&amp;").replaceAll("<", "&lt;"),
  },
  url: {
    decode: (spelled) => attempt(() => decodeURIComponent(spelled)),
    encode: (value) => attempt(() => encodeURIComponent(value)),
  },
  unknown: { decode: () => undefined, encode: identity },
} satisfies Record<string, Codec>;

export function codecOf(syntax: Syntax): Codec {
  if (!isBlock(syntax)) return CODECS[syntax];
  const indent = syntax.slice("block:".length);
  return {
    decode: (spelled) => spelled.replaceAll(`\n${indent}`, "\n"),
    encode: (value) => value.replace(/\n(?=[^\r\n])/g, `\n${indent}`),
  };
}

/**
 * Infers the syntax of the value from `start` to `end` from the adjacent characters. It looks no further, since
 * a secret and its marker must get the same answer, in a whole file and in the piece that an edit names.
 */
export function syntaxAt(text: string, start: number, end: number): Syntax | undefined {
  const before = text.slice(Math.max(0, start - LONGEST_INDENT), start);
  const after = text.slice(end, end + 3);
  const isBetween = (left: string, right: string) => before.endsWith(left) && after.startsWith(right);
  if (isBetween('"', '"')) return /"\s?:\s?"$/.test(before.slice(-5)) ? "json" : "double";
  if (isBetween("'", "'")) return "single";
  if (isBetween(">", "<")) return "xml";
  if (isBetween(":", "@")) return "url";
  if (after !== "" && !LINE_END.test(after)) return undefined;
  if (before.endsWith("=") || before.endsWith(": ")) return "bare";
  // At the start of a text, the indentation may have been left out of an edit.
  if (start === 0) return after !== "" && after.trim() === "" && end + 2 >= text.length ? "block:" : undefined;
  const indent = before.slice(before.lastIndexOf("\n") + 1);
  return /^[ \t]*$/.test(indent) ? `block:${indent}` : undefined;
}

function isBlock(syntax: Syntax): syntax is `block:${string}` {
  return syntax.startsWith("block:");
}
