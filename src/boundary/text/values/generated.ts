/** Tells a randomly generated value from one that a person wrote. */

const SHORTEST = 10;
/** Only this much of a longer value is judged. */
const LONGEST_SAMPLE = 128;
const FEWEST_DISTINCT = 6;

/**
 * In row A and column B, the bits that letter B costs after letter A, up to 9. They are counted over the words of
 * technical English, from the documentation and type declarations of this project's dependencies.
 */
const LETTER_PAIRS = Uint8Array.from(
  `
  94459759596353959342567869 36673899368268479446399969 39593993494499299463599979 47851779299588479548479979
  57436669899553857234867579 39993399299498399465499959 47892954399564499357499978 29992999399767389474599969
  56455559999552369544959795 39892987497799357926364989 47661668399675669736696969 38752889298399379955579939
  25982999399658439859599989 49444628496786579833669979 66558669696442549355455889 39873986498389349354599979
  99889999899599999799199999 38652769396756379544568959 59482794396678449942498969 49682894299689489345598959
  54464759599443749333999999 39991989299999499978799999 27973974398583389347998999 48393996399869629872999769
  55574568398543429634795996 38991899387799499968799965
  `.replace(/\s/g, ""),
  Number,
);

/** The cost in bits of the other transitions in words, identifiers and people's passwords. */
const BITS = { firstLetter: 4.5, newWord: 4, capitals: 3, digit: 3.5, joiner: 2, symbol: 8 };
/** By how many bits chance must explain a value better than language does. A longer value needs fewer. */
const MARGIN = { bits: 9, lessForEach: 0.4 };

/** The cost in bits of transitions in code and templates, where punctuation is common and lower case follows it. */
const CODE_BITS = { usualSign: 5.5, otherSign: 9, afterSign: { lower: 1, upper: 3.5, digit: 4 } };
const PRINTABLE_BITS = Math.log2(94);
const SCRAMBLED = { shortest: 12, longest: 127, margin: 5, forEachSign: 2 };
/** By how many bits for each character language must explain a value better than chance, to leave no doubt. */
const WORDS_MARGIN = 0.5;

const PRINTABLE = /^[!-~]+$/;
const HEX = /^(?:0x)?[\da-f:.-]+$/i;
/** A part that is judged alone too, since a prefix, an id or a region beside it reads as words and numbers. */
const LONG_PART = /[A-Za-z\d]{16,}|[\da-f-]{36}/g;
const NUMBER = /^[\d.:_+-]+$/;
const JOINER = /[-_./:=]/;
const SIGNS = /[^A-Za-z\d]/g;
const USUAL_SIGN = /[-_./:=,(){}[\]$+"']/;
/** Letters of both cases, and two different signs that join no words. */
const MIXED = /^(?=.*[a-z])(?=.*[A-Z])[\w./:=-]*([^\w./:=-]).*(?!\1)[^\w./:=-]/;
/** A word or a token, which shows that the punctuation around it has a meaning. */
const WORD_OR_TOKEN = /[a-z]{7}|[A-Z]{7}|[A-Za-z\d]{16}|\[held:/;
/** Templates that are too well formed to have come about by chance. */
const EXPANSION =
  /^(?:[$#]\{.*\}|\$\(.*\)|\{\{.*\}\}|<%.*%>|%\w+\(.*\)%$)|[$#]\{[\w.]{2,32}[}:]|\{\{[\w.]{2,32}\}\}|\{\w*\}.*\{\w*\}/;

type Kind = "lower" | "upper" | "digit" | "joiner" | "symbol";

const KINDS = Array.from({ length: 128 }, (_, code): Kind => {
  const character = String.fromCharCode(code);
  if (/[a-z]/.test(character)) return "lower";
  if (/[A-Z]/.test(character)) return "upper";
  if (/\d/.test(character)) return "digit";
  return JOINER.test(character) ? "joiner" : "symbol";
});

/** Whether a value takes fewer bits to spell as random draws from its alphabet than as words and numbers. */
export function looksGenerated(value: string): boolean {
  if (value.length < SHORTEST) return false;
  const start = value.slice(0, LONGEST_SAMPLE);
  return isRandom(start) || (PRINTABLE.test(start) && (start.match(LONG_PART)?.some(isRandom) ?? false));
}

/** Whether a value was drawn from letters, digits and punctuation alike, so that its signs mean nothing. */
export function isScrambled(value: string): boolean {
  if (value.length < SCRAMBLED.shortest || value.length > SCRAMBLED.longest) return false;
  if (!MIXED.test(value) || WORD_OR_TOKEN.test(value) || EXPANSION.test(value) || !PRINTABLE.test(value)) return false;
  let saved = 0;
  for (let at = 0; at < value.length; at++) saved += bitsInCode(value, at) - PRINTABLE_BITS;
  // Code comes back to the same few signs.
  return saved + SCRAMBLED.forEachSign * new Set(value.match(SIGNS)).size > SCRAMBLED.margin;
}

/** Whether a value is clearly words. This is stricter than `!looksGenerated(value)`. */
export function readsAsWords(value: string): boolean {
  return bitsSavedAsRandom(value) < -WORDS_MARGIN * value.length && !looksGenerated(value);
}

function isRandom(sample: string): boolean {
  if (!PRINTABLE.test(sample) || NUMBER.test(sample)) return false;
  const margin = MARGIN.bits - MARGIN.lessForEach * Math.min(sample.length, 40);
  return bitsSavedAsRandom(sample) > margin && new Set(sample).size >= FEWEST_DISTINCT;
}

/** The bits that are saved by spelling a text as random draws, and not as words. */
function bitsSavedAsRandom(sample: string): number {
  const bitsEach = Math.log2(alphabetSize(sample));
  let saved = 0;
  for (let at = 0; at < sample.length; at++) saved += bitsInWords(sample, at) - bitsEach;
  return saved;
}

function alphabetSize(sample: string): number {
  if (HEX.test(sample)) return 16;
  return (/[a-z]/.test(sample) ? 26 : 0) + (/[A-Z]/.test(sample) ? 26 : 0) + (/\d/.test(sample) ? 10 : 1);
}

function bitsInWords(text: string, at: number): number {
  const kind = kindAt(text, at);
  const previous = kindAt(text, at - 1);
  if (kind === "symbol" || kind === "joiner") return BITS[kind];
  const inWord = previous === "lower" || previous === "upper";
  if (kind === "digit") return BITS.digit + (inWord ? BITS.newWord : 0);
  if (!inWord) return BITS.firstLetter + (previous === "digit" ? BITS.newWord : 0);
  if (previous === "lower" && kind === "upper") return BITS.firstLetter + BITS.newWord;
  const pair = LETTER_PAIRS[((text.charCodeAt(at - 1) & 31) - 1) * 26 + (text.charCodeAt(at) & 31) - 1] ?? 0;
  // A run of capitals begins with its second, and ends with the small letter after it.
  const turns = previous === "upper" && (kind === "upper") !== (kindAt(text, at - 2) === "upper");
  return pair + (turns && kindAt(text, at - 2) !== "joiner" ? BITS.capitals : 0);
}

function bitsInCode(text: string, at: number): number {
  const kind = kindAt(text, at);
  if (kind === "symbol" || kind === "joiner")
    return USUAL_SIGN.test(text.charAt(at)) ? CODE_BITS.usualSign : CODE_BITS.otherSign;
  const previous = kindAt(text, at - 1);
  return bitsInWords(text, at) + (previous === "symbol" || previous === "joiner" ? CODE_BITS.afterSign[kind] : 0);
}

function kindAt(text: string, at: number): Kind {
  return at < 0 ? "joiner" : (KINDS[text.charCodeAt(at)] ?? "symbol");
}
