/**
 * Decides how much of a stream's end is held back. That must not depend on whether it begins a known secret: a caller
 * could stream guesses through an agent, and learn a secret letter by letter from what waits.
 */

const LONGEST_WAIT = 512;
/** A guess at a longer phrase must have this many words right before it reveals anything. */
const MAX_BREAKS = 8;
/** Anything but visible ASCII, which is what tokens are made of. */
const BREAK = /[^!-~]/g;
const UNLIKE_A_WORD = /[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z]|[A-Z]{4}|_|[-=]$/;
/** Changes twice between digits, capitals and small letters, as words and numbers do not. */
const MIXED = /[a-z][A-Z\d]{2}|[A-Za-z]\d+[A-Za-z]|\d[A-Za-z]+\d|[a-z][A-Z][a-z]?(?![a-z])|[A-Z]{2}[a-z]\d/;
const SHORT_LAST_WORD = /(?<![A-Za-z\d])[A-Za-z\d]{3,7}$/;

/** The highest number of word breaks, such as spaces, in any of the secrets. */
export function breaksIn(secrets: readonly string[]): number {
  return secrets.reduce((most, secret) => Math.max(most, Math.min(MAX_BREAKS, secret.match(BREAK)?.length ?? 0)), 0);
}

/** Where the last word of a text begins or, with `breaks`, the word that many before it. */
export function lastWordStart(text: string, breaks = 0): number {
  const least = Math.max(0, text.length - LONGEST_WAIT);
  let start = text.length;
  for (let left = breaks; start > least; start--) {
    const code = text.charCodeAt(start - 1);
    if ((code <= 0x20 || code >= 0x7f) && left-- === 0) break;
  }
  return start;
}

/** Whether the last word of a text reads like a word, a number or an address, and not like part of a token. */
export function endsPlainly(text: string): boolean {
  return !UNLIKE_A_WORD.test(text.slice(lastWordStart(text)));
}

/** Where a text ends in what could be the first few characters of a token, or else its length. */
export function cutOffSecretAt(text: string): number {
  const word = SHORT_LAST_WORD.exec(text.slice(-8))?.[0] ?? "";
  return MIXED.test(word) ? text.length - word.length : text.length;
}
