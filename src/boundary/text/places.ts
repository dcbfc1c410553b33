/** The places in a text where a credential stands. */
import type { CredentialNames } from "../names.ts";

const WINDOW = 256;
const AFTER_NAME = /([\w.-]{1,64})(?:\\*["']\]?)?[ \t]*(?:=>|:=|[:=>])[ \t]*(?:\\*["'`])?$/;
const AFTER_LEAD =
  /(?::\/\/[^\s/:@]*:|(?:-u|--user) ["']?[^\s:]*:|--(?:password|token|api-key) ["']?|Bearer |(?:PASSWORD|IDENTIFIED BY) '|login \S+\s+password |^[\w.*-]+:(?:\d+|\*):[\w*-]+:[\w*-]+:)$/im;

/** Whether a value that begins at `start` stands where a credential does, judged only by what comes before it. */
export function standsAsCredential(text: string, start: number, names: CredentialNames): boolean {
  const before = text.slice(Math.max(0, start - WINDOW), start);
  const line = before.slice(before.lastIndexOf("\n") + 1);
  const name = AFTER_NAME.exec(line)?.[1];
  return (name !== undefined && (names.inText(name) !== null || /.key$/i.test(name))) || AFTER_LEAD.test(line);
}
