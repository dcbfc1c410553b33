/** Where a value without quotes ends. */
import { MARKER_START } from "../../markers/markers.ts";
import { BACKSLASHES } from "../lines.ts";
import { isQuote, type Reader } from "../reader.ts";
import { LONGEST_VALUE } from "./quoted.ts";

/** Each run stops at any character that can begin its kind of value, so one kind never reads text twice. */
export const runWithout = (characters: string) => new RegExp(`[^"'\`\\\\${characters}]{0,${LONGEST_VALUE}}`, "y");

const BARE = runWithout("\\s→");
const WORD_CHARACTER = /\w/;
/** After a backslash, these make an escape that ends a word. */
const ENDS_WORD = /^[\snrt"'`\\]?$/;
const MOST_INNER_QUOTES = 4;

/** A word goes on past a quote or a backslash that lies within it. */
export function wordEnd(reader: Reader, start: number): number {
  let end = reader.skip(start, BARE);
  for (let count = 0; count < MOST_INNER_QUOTES && end > start && end < start + LONGEST_VALUE; count++) {
    const escaped = reader.skip(end, BACKSLASHES);
    const character = reader.at(escaped);
    const isInnerQuote = (isQuote(character) || character === "`") && continuesWord(reader, escaped + 1);
    if (!isInnerQuote && (escaped === end || ENDS_WORD.test(character))) break;
    end = reader.skip(escaped + 1, BARE);
  }
  return end;
}

/** A line also ends at a comment, at an escaped line break, and with the string that holds it. */
export function endsLine(reader: Reader, index: number): boolean {
  const at = reader.skipSpaces(index);
  const next = reader.at(at);
  if (next === "" || next === "\n" || next === "\r" || next === "#") return true;
  const escaped = next === "\\" ? reader.skip(at, BACKSLASHES) : at;
  const character = reader.at(escaped);
  if (escaped > at && (character === "n" || character === "r")) return true;
  return at === index && (isQuote(character) || character === "`") && !continuesWord(reader, escaped + 1);
}

/** Whether a quote before `index` lies within a word. A marker counts as the word that it replaced. */
export function continuesWord(reader: Reader, index: number): boolean {
  return WORD_CHARACTER.test(reader.at(index)) || reader.has(index, MARKER_START);
}
