/** How sure a finding by name or place is. What a person made up for a test is doubtful, however random it looks. */
import type { Certainty } from "../finder.ts";
import { isScrambled, looksGenerated, readsAsWords } from "./generated.ts";

const LONGEST_FIXTURE = 128;
/** Fewer characters may follow each other by chance. */
const FEWEST_IN_RUNS = 6;

const BETWEEN_WORDS = /[\s;=]+/;
const BASIC = /^basic /i;
const BASE64 = /^(?:[A-Za-z\d+/]{4})+(?:[A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?$/;
const USER_AND_PASSWORD = /^[!-~]+:[ -~]+$/;
/** A password's hash, as crypt, Django and Spring write it. */
const HASH =
  /^(?:\{\w{1,16}\})?(?:\$(?:2[abxy]|[156y]|apr1)|\w{0,16}\$?(?:argon2(?:id|i|d)|scrypt|pbkdf2[\w-]{0,16}))\$./;
const HAS_HEX = /[\da-f]{10}/i;
const LEET: Record<string, string> = { 0: "o", 1: "i", 3: "e", 4: "a", 5: "s", 7: "t", "@": "a", $: "s" };
const IN_LEET = /(?<=[A-Za-z])[013457@$]{1,2}(?=[A-Za-z])|(?<=[a-z])[03](?!\d)/g;

export function certaintyOf(value: string): Certainty {
  if (HASH.test(value)) return "doubtful";
  const login = loginIn(value.replace(BASIC, ""));
  const parts = login ? [login.slice(login.indexOf(":") + 1), ...login.split(":", 1)] : value.split(BETWEEN_WORDS, 16);
  return (!login && isRandomlyGenerated(value)) || parts.some(isRandomlyGenerated) ? "certain" : "doubtful";
}

/** The `user:password` that a value holds in base64, as HTTP, Docker and npm keep it. */
export function loginIn(value: string): string | undefined {
  const decoded = value.length < LONGEST_FIXTURE && BASE64.test(value) ? atob(value) : "";
  return USER_AND_PASSWORD.test(decoded) ? decoded : undefined;
}

function isRandomlyGenerated(value: string): boolean {
  if (value.length > LONGEST_FIXTURE) return looksGenerated(value);
  const rest = withoutRuns(value);
  return (looksGenerated(rest) || isScrambled(rest)) && !isLeet(value);
}

/** Leaves out runs of the alphabet or of digits, also where two of them alternate: `abcd`, `7890`, `a1b2c3`. */
function withoutRuns(value: string): string {
  const text = value.toLowerCase();
  const successor = (at: number) => (text[at] === "9" ? "0" : String.fromCharCode(text.charCodeAt(at) + 1));
  const follows = (at: number) => at > 0 && (text[at] === successor(at - 1) || text[at] === successor(at - 2));
  const rest = value.split("").filter((_, at) => !(follows(at) && (follows(at - 1) || follows(at + 1))));
  return value.length - rest.length >= FEWEST_IN_RUNS ? rest.join("") : value;
}

/** Words with digits and signs in place of some letters. */
function isLeet(value: string): boolean {
  const plain = value.replace(IN_LEET, (signs) => signs.replace(/./g, (sign) => LEET[sign] ?? sign));
  return plain !== value && !HAS_HEX.test(value) && readsAsWords(plain);
}
