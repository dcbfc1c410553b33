/** Whether the text under a credential's name is a secret, or code, prose or a stand-in. In doubt, it is no secret. */
import { ANY_MARKER } from "../../markers/markers.ts";
import type { TextSpan } from "../finder.ts";
import type { Range } from "../lines.ts";
import { isPlaceholder, type Name } from "../places/names.ts";
import type { Reader } from "../reader.ts";
import { certaintyOf, loginIn } from "./certainty.ts";
import { isScrambled, looksGenerated } from "./generated.ts";
import {
  CAPITALIZED,
  CIPHERTEXT,
  CONSTANT,
  isLookalike,
  isProse,
  isReference,
  PATTERN,
  RESOURCE_NAME,
} from "./lookalikes.ts";

/**
 * How a value is written, which says how likely it is to be something else.
 * - `field`: a whole string of structured JSON.
 * - `string`: between quotes or tags, where labels and messages are too.
 * - `variable`: between quotes after `NAME=`, where words with spaces are a passphrase.
 * - `setting`: without quotes where nothing but a value stands, as in a `.env` file or a query.
 * - `scalar`: alone after its key, as in YAML or an INI file, though a program has such lines too.
 * - `expression`: where a program would have a variable or a call.
 */
export type Form = "field" | "string" | "variable" | "setting" | "scalar" | "expression";

const SHORTEST: Record<Form, number> = { field: 1, string: 4, variable: 4, setting: 4, scalar: 5, expression: 6 };
const SHORTEST_KEY = 12;
const SHORTEST_TOKEN = 8;

export const MARKER = new RegExp(ANY_MARKER);
const SCHEME = /^(?:bearer|basic|token) /i;
/** A word or two, the symbol of a coin, or punctuation. */
const PLAIN_WORD = /^(?:[A-Za-z]+(?:[-_. ][A-Za-z]+)?|\d?[A-Z]{2,6}\d?|\W+)$/;
const TOKEN_CHARACTERS = /^[\w.~+/=:|%!@#$*-]+$/;
const ENCODED = /^[\w+/=-]{10,}$/;
const DIGIT = /\d/;
const LETTER = /[A-Za-z]/;

/** An address on Ethereum, Bitcoin, Tron or Solana. */
const COIN_ADDRESS =
  /^(?:0x[\da-fA-F]{40}|bc1[a-z\d]{39,59}|(?:T|[1-9A-HJ-NP-Za-km-z]{10,11})[1-9A-HJ-NP-Za-km-z]{33})$/;
const COIN_NAME =
  /^(?:(?:from|to|in|out|input|output|buy|sell|src|dst|source|target|reward|payment|fee) )?token$|^token /;
/** A publishable key, a public key or a fingerprint. */
const PUBLISHED_KEY = /^(?:pk_(?:live|test)_|ssh-|age1|(?:sha|SHA)\d{1,3}[-:])/;
/** A key of a store, with its namespace: `session:ID`, `reports/ID`. */
const NAMESPACED_KEY = /^[a-z_-]{4,16}[:/]/;
const FIRST_COOKIE = /^[\w.-]{1,64}=[^\s;]/;
const COOKIE = /(?:^|; ?)(?!(?:path|domain|expires|max-age|samesite)=)[\w.-]{1,64}=([^\s;]{8,})/gi;

/** The quote closed a string, and this is the code up to the next: `"token: " + token + "\n"`. */
const BETWEEN_STRINGS = /^(?:\s|[,;)\]}]+(?:\s|$)|[+.,)\]].*[+.,(=[ ]$)/;
const MEMBER = /^[!&*@-]?[A-Za-z_$][\w$]*(?:(?:\??\.|->|::)[#A-Za-z_$][\w$]*)+[!?]?$/;
/** A call, an index, a list or a generic type, whole or begun. */
const CALL = /^[!&*]?(?:[A-Za-z_$][\w$.]*)?[([{<](?:.*[)\]}>])?[,;]?$|^(?:[A-Za-z_][\w.]*)?[([{<]/;
const NEVER_IN_CALL = /^[^"']*[\w)\]}][~^@#%!$][^"']*$/;
const OPERATOR = /^[$*&!|>=]|[,;:([{]$|[|&]{2}|==./;
/** Minified code looks generated too, and shows by these. */
const MINIFIED = /^.{0,15}$|[,;()[\]{}>]$|\.[A-Za-z_]|[|&]{2}|[,?]/;
const ENDS_STATEMENT = /[,;]$/;
const IDENTIFIER = /^[A-Za-z_$][\w$]*$/;
const SMALL_LETTERS = /^[a-z]+$/;
/** What no expression of a program is: a number, or letters with a digit or a password's punctuation. */
const NO_EXPRESSION = /^\d+$|^(?=.*[A-Za-z]).*[\d@#%^!$&-]/;
const NUMBERED_TYPE = /(?:int|float|utf|base|sha|bytes|oauth|^[uif]|^arg)\d/i;
const TYPE_NAME = /(?:Str|String|Bytes|Type|Field|Buffer|Array)$/;
/** What the variables that a program assigns to a credential are called. */
const VARIABLE_WORD = /pass|pwd|secret|token|key|cred|hash|b?crypt|value|input|field|data|text|param|option/i;
const TAKES_PLAIN_WORDS = /(?:password|passwd|pass|secret)$/;

export function isSecret(value: string, name: Name, form: Form): boolean {
  if (value.length < shortest(name, form) || CIPHERTEXT.test(value)) return false;
  if (form !== "expression" && isScrambledPassword(value, name)) return true;
  if (isPlaceholder(value)) return false;
  if (name.kind === "declared" && (form === "field" || form === "setting")) return true;
  if (MARKER.test(value)) return hasSecretBesideMarkers(value);
  if (isReference(value) || isCode(value, form) || (COIN_NAME.test(name.words) && COIN_ADDRESS.test(value)))
    return false;
  if (name.kind === "key") return isKey(value, name);
  const bare = value.replace(SCHEME, "");
  if (isGenerated(bare)) return true;
  if (name.kind === "ambiguous") {
    if (isCookieList(value)) return true;
    if (form === "field" ? PLAIN_WORD.test(bare) : !isTokenLike(bare)) return false;
  }
  if (isLookalike(bare, name) || (form !== "variable" && isProse(bare))) return false;
  // In a text, a word with a capital is far more often a label, in a language that we don't know, than a password.
  if (form === "string") return !CAPITALIZED.test(value);
  return form === "scalar" || form === "expression" ? isLiteral(value, name, form) : true;
}

function shortest({ kind }: Name, form: Form): number {
  if (kind === "key") return SHORTEST_KEY;
  return kind === "ambiguous" && form !== "field" ? SHORTEST_TOKEN : SHORTEST[form];
}

/** Whether the start of a value, which a stream has cut off, may be that of a secret. */
export function mayBeginSecret(value: string, name: Name): boolean {
  if (value === "" || isPlaceholder(value) || MARKER.test(value) || isReference(value)) return false;
  return name.kind === "credential" || name.kind === "declared" || !PLAIN_WORD.test(value) || looksGenerated(value);
}

/** Has a digit among letters, or looks generated. */
export function isTokenLike(value: string): boolean {
  if (value.length < SHORTEST_TOKEN || !TOKEN_CHARACTERS.test(value)) return false;
  return DIGIT.test(value) ? value.length >= 16 || LETTER.test(value) : looksGenerated(value);
}

/** Whether a word is plainly a token, wherever it stands. */
export function isEncodedToken(value: string): boolean {
  return ENCODED.test(value) && isGenerated(value);
}

export function isCookieList(value: string): boolean {
  if (!FIRST_COOKIE.test(value)) return false;
  return [...value.matchAll(COOKIE)].some(([, cookie = ""]) => isTokenLike(cookie) && !isPlaceholder(cookie));
}

/** By chance, a generated password may hold what reads as a template, a call or a path. */
function isScrambledPassword(value: string, { kind }: Name): boolean {
  return isScrambled(value) && !PATTERN.test(value) && (kind !== "key" || looksGenerated(value));
}

/** A constant is never generated, however odd its words. */
function isGenerated(value: string): boolean {
  return looksGenerated(value) && !CONSTANT.test(value);
}

function isKey(value: string, { isVariable }: Name): boolean {
  if (PUBLISHED_KEY.test(value) || (!isVariable && NAMESPACED_KEY.test(value))) return false;
  // A login in base64 may be too short to look generated.
  return isGenerated(value) || loginIn(value) !== undefined;
}

/** A secret that the gateway holds may have been found within a longer one. */
function hasSecretBesideMarkers(value: string): boolean {
  return isCookieList(value) || value.split(MARKER).some(isEncodedToken);
}

function isCode(value: string, form: Form): boolean {
  if (form === "field") return false;
  if (form === "string" || form === "variable") return BETWEEN_STRINGS.test(value) && !ENCODED.test(value);
  if (MEMBER.test(value)) return !value.split(".").some(looksGenerated);
  if (!CALL.test(value) && (form === "setting" || !OPERATOR.test(value))) return false;
  // A generated password may have any punctuation.
  if (!looksGenerated(value)) return form !== "setting" || !NEVER_IN_CALL.test(value);
  return form === "expression" ? MINIFIED.test(value) : form === "scalar" && ENDS_STATEMENT.test(value);
}

/** Whether a bare word is a literal value, rather than a program's variable or the name of a Kubernetes Secret. */
function isLiteral(value: string, { words, isVariable }: Name, form: "scalar" | "expression"): boolean {
  if (words.endsWith("secret") && !isVariable && RESOURCE_NAME.test(value)) return false;
  if (!IDENTIFIER.test(value)) return NO_EXPRESSION.test(value);
  if (DIGIT.test(value)) return !NUMBERED_TYPE.test(value) && (form === "scalar" || !VARIABLE_WORD.test(value));
  if (form === "expression") return false;
  if (isVariable) return !TYPE_NAME.test(value);
  return SMALL_LETTERS.test(value) && TAKES_PLAIN_WORDS.test(words) && value.search(VARIABLE_WORD) !== 0;
}

/** The span of a named value, if it is a secret. */
export function spanIfSecret(
  reader: Reader,
  { name }: { name: Name },
  { start, end }: Range,
  form: Form,
): TextSpan | undefined {
  const value = reader.text.slice(start, end);
  const found = isSecret(value, name, form) || (reader.isCutAt(end) && mayBeginSecret(value, name));
  return found ? spanOf(reader, { start, end }, "credential-name") : undefined;
}

export function spanOf(reader: Reader, { start, end }: Range, rule: string): TextSpan {
  return { start, end, rule, certainty: certaintyOf(reader.text.slice(start, end)) };
}
