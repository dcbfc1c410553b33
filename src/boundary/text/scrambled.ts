/** Where a generated password without quotes ends. It may hold the quotes, backslashes and brackets that end other words. */
import { isScrambled } from "./generated.ts";
import { behind, type Reader } from "./reader.ts";

export const TO_BLANK = /[!-~]{0,128}/y;
export const TO_SEMICOLON = /[!-:<-~]{0,128}/y;

const QUOTING = /["'`\\]/;
const END_OF_ELEMENT = /<\/[\w:.-]+>|\]\]>/;
/** For each quote, a line that is known not to have opened it, and what would end the value in such a string. */
const STRINGS = [..."\"'`"].map((quote) => ({
  isUnopened: behind(String.raw`(?:^|\n)[^\n${quote}]{0,256}`),
  end: new RegExp(String.raw`\\+[nrt"']|${quote}`),
}));

/** The end of the password at `start`, if what `run` reads there is scrambled. */
export function scrambledEnd(reader: Reader, start: number, run: RegExp): number | undefined {
  let value = before(reader.text.slice(start, reader.skip(start, run)), END_OF_ELEMENT);
  for (const { isUnopened, end } of STRINGS) {
    if (QUOTING.test(value) && !reader.follows(start, isUnopened)) value = before(value, end);
  }
  return isScrambled(value) ? start + value.length : undefined;
}

function before(value: string, end: RegExp): string {
  return value.slice(0, end.exec(value)?.index);
}
