/** JSON's numbers have any precision, and JavaScript's don't. This keeps the digits of those that would lose some. */

const [QUOTE, PLUS, MINUS, DOT, ZERO, NINE, BACKSLASH] = [34, 43, 45, 46, 48, 57, 92];
/** A double holds every decimal of so many digits. */
const SAFE_DIGITS = 15;
/** No double needs a longer spelling, whatever its zeros. */
const LONGEST_DOUBLE = 400;
const JSON_NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/;

/** How many numbers `writingDigits` has met so far. Undefined outside of it. */
let written: number | undefined;
let secret: { mark: string; marked: RegExp } | undefined;

/**
 * A number that `JSON.parse` and `JSON.stringify` would change, such as `1234567890123456789`, `1e400` or `1.0`. In
 * arithmetic it is the nearest double, and as a string it is its digits.
 *
 * @example
 * const id = new ExactNumber("1234567890123456789");
 * BigInt(String(id)) === 1234567890123456789n;
 */
export class ExactNumber extends Number {
  readonly digits: string;

  constructor(digits: string) {
    super(digits);
    if (!JSON_NUMBER.test(digits)) throw new TypeError("An ExactNumber takes a number as JSON spells it.");
    this.digits = digits;
  }

  /** Whether the nearest double stands for another value. If not, only the spelling differs. */
  get isRounded(): boolean {
    return this.digits.length > LONGEST_DOUBLE || decimalOf(this.digits) !== decimalOf(String(this.valueOf()));
  }

  override toString(radix?: number): string {
    return radix === undefined || radix === 10 ? this.digits : super.toString(radix);
  }

  toJSON(): string | number | null {
    if (written === undefined) return Number.isFinite(this.valueOf()) ? this.valueOf() : null;
    written++;
    return marked(this);
  }
}

/** The number that a text spells in JSON's way, or undefined if it spells none. */
export function numberFrom(text: string): number | ExactNumber | undefined {
  if (!JSON_NUMBER.test(text)) return undefined;
  return isRespelled(text, 0, text.length) ? new ExactNumber(text) : Number(text);
}

export function isNumber(value: unknown): value is number | ExactNumber {
  return typeof value === "number" || value instanceof ExactNumber;
}

/** `JSON.parse` that keeps digits. It bounds nothing, so others' JSON goes through `parseJson`. */
export function fromJson<T = unknown>(text: string): T {
  const value = JSON.parse(text);
  const spans = respelledIn(text);
  if (spans.length === 0) return value;
  const { mark } = markOf();
  const numbers = new Map<string, ExactNumber>();
  let quoted = "";
  let copied = 0;
  for (const { start, end } of spans) {
    const key = mark + text.slice(start, end);
    if (!numbers.has(key)) numbers.set(key, new ExactNumber(text.slice(start, end)));
    quoted += `${text.slice(copied, start)}"${key}"`;
    copied = end;
  }
  const revive = (_: string, item: unknown) =>
    typeof item === "string" && item.startsWith(mark) ? numbers.get(item) : item;
  return JSON.parse(quoted + text.slice(copied), revive);
}

/** Where a JSON text has numbers that JavaScript would write in another way. */
function respelledIn(text: string): { start: number; end: number }[] {
  const spans = [];
  for (let start = 0; start < text.length; ) {
    const isString = text.charCodeAt(start) === QUOTE;
    const end = isString ? endOfString(text, start) : endOfNumber(text, start);
    if (!isString && end > start && isRespelled(text, start, end)) spans.push({ start, end });
    start = Math.max(end, start + 1);
  }
  return spans;
}

/** `JSON.stringify` that keeps digits. */
export function toJson(value: unknown, indent?: number): string {
  return writingDigits(() => JSON.stringify(value, undefined, indent));
}

/** Runs a writer of JSON that honors `toJSON`, and makes it keep digits. */
export function writingDigits(write: () => string): string {
  const outer = written;
  written = 0;
  try {
    const text = write();
    return written === 0 ? text : unmarked(text);
  } finally {
    written = outer;
  }
}

/** A string that stands for a number on its way through a writer of JSON. `unmarked` puts its digits in the text. */
export function marked({ digits }: ExactNumber): string {
  return markOf().mark + digits;
}

export function unmarked(json: string): string {
  return json.replace(markOf().marked, "$1");
}

/** Where the number that begins at a place ends. That is the same place if none begins there. */
export function endOfNumber(text: string, start: number): number {
  let at = start;
  for (let code = text.charCodeAt(at); ; code = text.charCodeAt(++at)) {
    if ((code >= ZERO && code <= NINE) || code === MINUS) continue;
    if (at === start || !(code === DOT || code === PLUS || (code | 32) === 101)) return at;
  }
}

/** Whether JavaScript would write the number between two places in another way. */
export function isRespelled(text: string, start: number, end: number): boolean {
  let isPlain = end - start <= SAFE_DIGITS;
  for (let at = start + 1; at < end && isPlain; at++)
    isPlain = text.charCodeAt(at) >= ZERO && text.charCodeAt(at) <= NINE;
  if (isPlain) return text.startsWith("-0", start);
  const digits = text.slice(start, end);
  return String(Number(digits)) !== digits;
}

function endOfString(text: string, start: number): number {
  for (let quote = text.indexOf('"', start + 1); ; quote = text.indexOf('"', quote + 1)) {
    let escapes = 0;
    while (text.charCodeAt(quote - escapes - 1) === BACKSLASH) escapes++;
    if (escapes % 2 === 0) return quote + 1;
  }
}

/** Whether a number has no fraction, by its digits. One that is too long to compare counts as the nearest double. */
export function isWhole(number: number | ExactNumber): boolean {
  const digits = String(number);
  return digits.length > LONGEST_DOUBLE ? Number.isInteger(Number(number)) : !decimalOf(digits).includes("e-");
}

/** Negative if the first number is less than the second, and 0 if they are equal. Where doubles tie, digits decide. */
export function compareNumbers(a: number | ExactNumber, b: number | ExactNumber): number {
  if (Number(a) !== Number(b)) return Number(a) < Number(b) ? -1 : 1;
  if (Math.max(String(a).length, String(b).length) > LONGEST_DOUBLE) return 0;
  const [x, y] = [scientificOf(a), scientificOf(b)];
  if (x.sign !== y.sign) return x.sign - y.sign;
  return x.sign * (x.order - y.order || Number(x.figures > y.figures) - Number(x.figures < y.figures));
}

function scientificOf(number: number | ExactNumber): { sign: number; figures: string; order: number } {
  const [figures = "", exponent = "0"] = decimalOf(String(number)).split("e");
  const sign = figures === "" ? 0 : String(number).startsWith("-") ? -1 : 1;
  return { sign, figures, order: figures.length + Number(exponent) };
}

/** The same text for every spelling of a magnitude. */
function decimalOf(digits: string): string {
  const [mantissa = "", exponent = "0"] = digits.replace(/^-/, "").split(/e/i);
  const [whole = "", fraction = ""] = mantissa.split(".");
  const significant = (whole + fraction).replace(/^0+/, "");
  const trimmed = significant.replace(/0+$/, "");
  return trimmed && `${trimmed}e${Number(exponent) - fraction.length + significant.length - trimmed.length}`;
}

/** No sender can guess the mark, so no string of theirs becomes a number. Workers has no randomness until a request. */
function markOf(): { mark: string; marked: RegExp } {
  if (secret) return secret;
  const mark = `number-${crypto.getRandomValues(new Uint32Array(4)).join("-")}:`;
  secret = { mark, marked: new RegExp(`"${mark}([-+.\\deE]+)"`, "g") };
  return secret;
}
