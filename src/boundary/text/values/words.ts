/** Where a value without quotes ends. */
import { MARKER_START } from "../../markers/markers.ts";
import { BACKSLASHES } from "../lines.ts";
import { behind, isQuote, type Reader } from "../reader.ts";
import { isScrambled } from "./generated.ts";
import { LONGEST_VALUE } from "./quoted.ts";

/** Each run stops at any character that can begin its kind of value, so one kind never reads text twice. */
export const runWithout = (characters: string) => new RegExp(`[^"'\`\\\\${characters}]{0,${LONGEST_VALUE}}`, "y");

const BARE = runWithout("\\s→");
const WORD_CHARACTER = /\w/;
/** After a backslash, these make an escape that ends a word. */
const ENDS_WORD = /^[\snrt"'`\\]?$/;
const MAX_INNER_QUOTES = 4;

const TO_BLANK = /[!-~]{0,128}/y;
const TO_SEMICOLON = /[!-:<-~]{0,128}/y;

const MAY_END_SOONER = /[<"'`\\]/;
/** A string that began on an earlier line may end so. */
const CLOSES_STRING = /["'`][)\]}]*$/;
const END_OF_ELEMENT = /<\/[\w:.-]+>|\]\]></;
/** For each quote, a line that is known not to have opened it, and what would end the value in such a string. */
const STRINGS = [..."\"'`"].map((quote) => ({
  isUnopened: behind(String.raw`(?:^|\n)[^\n${quote}]{0,256}`),
  end: new RegExp(String.raw`\\+[nrt"']|${quote}`),
}));

export function valueEnd(reader: Reader, start: number): number {
  return scrambledEnd(reader, start) ?? wordEnd(reader, start);
}

/** A word goes on past a quote or a backslash that lies within it. */
export function wordEnd(reader: Reader, start: number): number {
  let end = reader.skip(start, BARE);
  for (let count = 0; count < MAX_INNER_QUOTES && end > start && end < start + LONGEST_VALUE; count++) {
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

/** The end of a generated password, which may hold the quotes, backslashes and brackets that end other words. */
function scrambledEnd(reader: Reader, start: number): number | undefined {
  const value = valueAt(reader, start, TO_BLANK);
  return isScrambled(value) ? start + value.length : undefined;
}

/** The end of a value in a connection string, if a semicolon closes it or it is scrambled. */
export function pairEnd(reader: Reader, start: number): number | undefined {
  const value = valueAt(reader, start, TO_SEMICOLON);
  const end = start + value.length;
  return (reader.at(end) === ";" && !CLOSES_STRING.test(value)) || isScrambled(value) ? end : undefined;
}

/** Returns what `run` matches, cut at the end of the element or the string that it may be in. */
function valueAt(reader: Reader, start: number, run: RegExp): string {
  const word = reader.text.slice(start, reader.skip(start, run));
  if (!MAY_END_SOONER.test(word)) return word;
  let value = before(word, END_OF_ELEMENT);
  for (const { isUnopened, end } of STRINGS) {
    if (end.test(value) && !reader.follows(start, isUnopened)) value = before(value, end);
  }
  return value;
}

function before(value: string, end: RegExp): string {
  return value.slice(0, end.exec(value)?.index);
}
