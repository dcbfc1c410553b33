/** Where an unquoted generated password ends. It may hold the quotes, backslashes and brackets that end other words. */
import { behind, type Reader } from "../reader.ts";
import { isScrambled } from "./generated.ts";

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

/** The end of the word at `start`, if it is scrambled. */
export function scrambledEnd(reader: Reader, start: number): number | undefined {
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
