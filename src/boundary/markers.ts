/** The texts that stand in for secrets: `[stripped:RULE]`, `[stripped:RULE:REF]` and `[held:N]`. */

export const REF_LENGTH = 16;
export const MARKER_START = "[stripped:";

/** Any whole marker, as the source of a regular expression. */
export const ANY_MARKER = `\\[(?:stripped:[\\w-]{1,64}(?::[a-z2-7]{${REF_LENGTH}})?|held:\\d{1,9})\\]`;

/** Without a `ref`, the secret is gone for good. */
export function marker(rule: string, ref?: string): string {
  return `${MARKER_START}${rule}${ref === undefined ? "" : `:${ref}`}]`;
}
