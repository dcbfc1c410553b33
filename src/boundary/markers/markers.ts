/** The texts that stand in for secrets: `[stripped:RULE]`, `[stripped:RULE:REF]` and `[held:N]`. */

export const REF_LENGTH = 16;
export const MARKER_START = "[stripped:";

/** Any whole marker, as the source of a regular expression. */
export const ANY_MARKER = `\\[(?:stripped:[\\w-]{1,64}(?::[a-z2-7]{${REF_LENGTH}})?|held:\\d{1,9})\\]`;

/** For a model that reads results and writes arguments. */
export const MARKER_INSTRUCTIONS =
  "Secrets in results are shown as markers of the form [stripped:RULE:REF]. To keep or use such a secret, copy its " +
  "marker unchanged into a call to the same server, which then gets the real value. A marker stands for the " +
  "secret as it was written there, in base64 if it was. Never edit, shorten or invent a marker, and never write a real secret into a call.";

/** A whole marker, or one that a model has damaged: cut short, without its brackets, or URL-encoded. */
export const WHOLE_OR_DAMAGED_MARKER = [
  ANY_MARKER,
  "\\[stripped: ?[a-z\\d-]{1,28}(?:: ?[A-Za-z\\d]{0,20})?(?![\\w-])\\]?",
  `(?:%5B)?stripped(?::|%3A)[\\w-]{1,64}(?::|%3A)[a-z2-7]{${REF_LENGTH}}(?:%5D|\\])?`,
].join("|");

const SOME_MARKER = new RegExp(WHOLE_OR_DAMAGED_MARKER);
const WITHOUT_REF = /\[stripped:[\w-]{1,64}\]/;
const WITH_REF = new RegExp(`\\[stripped:([\\w-]{1,64}):[a-z2-7]{${REF_LENGTH}}\\]`);

/** A marker without a `ref` can't be restored. */
export function marker(rule: string, ref?: string): string {
  return `${MARKER_START}${rule}${ref === undefined ? "" : `:${ref}`}]`;
}

export function hasMarker(text: string): boolean {
  return SOME_MARKER.test(text);
}

/** Whether a text has a marker without a REF, which can't be restored. */
export function hasPlainMarker(text: string): boolean {
  return WITHOUT_REF.test(text);
}

/** Removes the REF from a text's first marker, so that it can't be restored. */
export function withoutFirstRef(text: string): string {
  return text.replace(WITH_REF, (_, rule) => marker(rule));
}
