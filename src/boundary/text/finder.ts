/** What every way of finding secrets shares, and how a finder is run over a text or a stream. */

/** Is told the rule of each secret that was stripped. */
export type Found = (rule: string) => void;

export interface Span {
  start: number;
  end: number;
  rule: string;
  /** Goes around the marker, where JSON would break without it. */
  quote?: string;
}

export interface Finder {
  /**
   * Adds the secrets at or after `from` to `spans`, in order, and returns the index up to which the text is settled.
   * Of a whole text that is its length. Of a part, it is the first place whose verdict depends on what follows.
   * A verdict may rest on at most `LOOKBEHIND` earlier characters.
   */
  find(text: string, from: number, extent: Extent, spans: Span[]): number;
}

export type Extent = "whole" | "part";

export interface TextStream {
  /** Returns what can safely be passed on so far. */
  push(text: string, found: Found): string;
  /** Returns what was held back. */
  end(found: Found): string;
}

const LOOKBEHIND = 256;
/** Past this length, held text is read again only once it has grown by an eighth, so small chunks take linear time. */
const SHORT_HOLD = 256;

export function marker(rule: string): string {
  return `[stripped:${rule}]`;
}

export function stripWith(finders: readonly Finder[], text: string, found: Found): string {
  let rest = text;
  for (const finder of finders) {
    const spans: Span[] = [];
    finder.find(rest, 0, "whole", spans);
    if (spans.length > 0) rest = replace(rest, 0, rest.length, spans, found);
  }
  return rest;
}

/** However the text is cut into chunks, the output, joined, is that of `stripWith`. */
export function streamWith(finders: readonly Finder[]): TextStream {
  const stages = finders.map(stage);
  const feed = (text: string, extent: Extent, found: Found) =>
    stages.reduce((rest, next) => next(rest, extent, found), text);
  return { push: (text, found) => feed(text, "part", found), end: (found) => feed("", "whole", found) };
}

function stage(finder: Finder): (chunk: string, extent: Extent, found: Found) => string {
  let passed = "";
  let held = "";
  let awaited = 0;
  return (chunk, extent, found) => {
    held += chunk;
    if (extent === "part" && held.length < awaited) return "";
    const text = passed + held;
    const spans: Span[] = [];
    const settled = finder.find(text, passed.length, extent, spans);
    const output = replace(text, passed.length, settled, spans, found);
    passed = text.slice(Math.max(0, settled - LOOKBEHIND), settled);
    held = text.slice(settled);
    awaited = held.length > SHORT_HOLD ? held.length * 1.125 : 0;
    return output;
  };
}

function replace(text: string, from: number, to: number, spans: readonly Span[], found: Found): string {
  let output = "";
  let at = from;
  let last: Span | undefined;
  let replacement = "";
  for (const span of spans) {
    const { start, end, rule, quote = "" } = span;
    if (rule !== last?.rule || span.quote !== last.quote) replacement = quote + marker(rule) + quote;
    output += text.slice(at, start);
    output += replacement;
    last = span;
    at = end;
    found(rule);
  }
  return output + text.slice(at, to);
}
