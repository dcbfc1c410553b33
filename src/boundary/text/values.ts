/** Whether the text after a credential's name is a secret, or code, prose or a stand-in. In doubt, it is no secret. */
import { isPlaceholder, type Name, squash } from "../names.ts";

export const SHORTEST_VALUE = 4;

/** Says where a secret is, or what kind of thing: a URL, a path, a version range, a type, a variable's name. */
const REFERENCE =
  /^(?:[a-z][a-z0-9+]{1,15}:\/\/|(?:urn|arn|npm|workspace|file|env):|(?:required|nullable)\||[.~]{1,2}\/|\/[a-z.]{2,16}\/|#\/|[~^>=<]{0,2}\d{1,4}\.[\dx]{1,4}\.[\dx]|[A-Z]{1,32}(?:_[A-Z]{1,32}\d{0,3}){1,8}$|(?:string|number|boolean|object|text|hidden|true|false|null|none|undefined|required|optional)$)/;
const TEMPLATE = /\$\{|\{\{|#\{|\$\(/;
/** The quote closed a string, and this is the code up to the next: `"token: " + token + "\n"`. */
const BETWEEN_STRINGS = /^(?:\s|[,;)\]}]+(?:\s|$)|[+.,].*[+.,(]$)/;
const SENTENCE = /^\p{Lu}\p{Ll}* |(?:^| )(?:the|an?|your|is|of|to|for|must|not|be) |[^\0-\u024f]/u;
const CREDENTIAL_WORD = /pass(?:word|wd|phrase)|secret|token|key|credential/i;
const MEMBER = /^[!&*]?[A-Za-z_$][\w$]*(?:(?:\??\.|->|::)[#A-Za-z_$][\w$]*)+!?$/;
const CALL_OR_LIST = /^[\w$.]*[([{<]|^[$*&!|>=]|[,;:([{]$/;
/** Both cases and a digit, with no end that code has, and not a shell's variable. */
const GENERATED = /^(?!\$[A-Za-z_])(?=.*\d)(?=.*[a-z])(?=.*[A-Z]).{9,}[^,;:()[\]{}>]$/;
const NUMBERED_WORD = /^[A-Za-z_]+\d{1,3}[A-Za-z_]*$/;
const NUMBERED_TYPE = /(?:int|float|utf|base|sha|bytes|oauth|^[uif])\d/i;
const SCHEME = /^(?:bearer|basic|token) /i;

export function isQuotedSecret(value: string, name: Name): boolean {
  if (value.length < SHORTEST_VALUE) return false;
  if (name.ambiguous && !isTokenLike(value.replace(SCHEME, "")) && !isCookieList(value)) return false;
  if (isStandIn(value, name) || BETWEEN_STRINGS.test(value)) return false;
  return /\d/.test(value) && !value.includes(" ") ? true : !SENTENCE.test(value);
}

/** For `NAME=value` in a `.env` file or a URL, where a plain word is a value and no variable. */
export function isSettingSecret(value: string, name: Name): boolean {
  if (value.length < SHORTEST_VALUE || CALL_OR_LIST.test(value) || (name.ambiguous && !isTokenLike(value)))
    return false;
  return !isMember(value) && !isStandIn(value, name);
}

/** For `NAME=value`, where a generated password may begin like code. */
export function isVariableSecret(value: string, name: Name): boolean {
  return isSettingSecret(value, name) || (GENERATED.test(value) && !isMember(value) && !isStandIn(value, name));
}

/** For a word in the middle of a line. */
export function isWordSecret(value: string, name: Name): boolean {
  return /\d/.test(value) && isBareSecret(value, name);
}

/** For `name: value` and `name = value`, which may as well be lines of a program. */
export function isBareSecret(value: string, name: Name): boolean {
  if (value.length < 6) return false;
  const isPlainPassword = name.text.endsWith("_PASSWORD") && /^[a-z]+$/.test(value);
  if (!(isPlainPassword || /[\d@#%^!-]/.test(value)) || !isSettingSecret(value, name)) return false;
  return !(NUMBERED_WORD.test(value) && (CREDENTIAL_WORD.test(value) || NUMBERED_TYPE.test(value)));
}

/** Has a digit among letters, or changes case more often than words do. */
export function isTokenLike(value: string): boolean {
  if (value.length < 8 || !/^[\w.~+/=:|%!@#$*-]+$/.test(value)) return false;
  if (/\d/.test(value)) return value.length >= 16 || /[A-Za-z]/.test(value);
  return value.length >= 12 && /[a-z]/.test(value) && value.replace(/[^A-Z]/g, "").length * 4 >= value.length;
}

export function isCookieList(value: string): boolean {
  if (value.length < 10) return false;
  const first = /^[\w.-]{1,64}=([^\s;]+)/.exec(value)?.[1];
  return first !== undefined && !isPlaceholder(first) && /=[\w%.+/:|-]{8}/.test(value) && /[\dA-Z]/.test(value);
}

function isMember(value: string): boolean {
  return MEMBER.test(value) && value.replace(/\D/g, "").length < 4;
}

function isStandIn(value: string, name: Name): boolean {
  if (isPlaceholder(value) || REFERENCE.test(value) || TEMPLATE.test(value)) return true;
  if (value.length > 64 || /\d/.test(value)) return false;
  // A constant or a label: `CLIENT_SECRET = "client_secret"`.
  const [said, named] = [squash(value), squash(name.text)];
  return named.includes(said) || (said.length < named.length + 4 && said.includes(named));
}
