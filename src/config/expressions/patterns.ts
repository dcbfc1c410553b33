import { RE2JS } from "re2js";
import type * as z from "zod";
import { messageOf } from "../../../protocol/errors.ts";

const LARGEST_PROGRAM = 1000;

/** Refuses a regular expression that RE2 can't run, or that would match everywhere. */
export function refinePattern(source: string, context: z.RefinementCtx): void {
  const message = checkPattern(source);
  if (message) context.addIssue({ code: "custom", message });
}

/** Returns what is wrong with a pattern, or undefined if it is valid. */
export function checkPattern(source: string): string | undefined {
  try {
    const pattern = RE2JS.compile(source);
    if (pattern.test("")) return "the pattern matches empty text; make it require at least one character";
    if (pattern.programSize() > LARGEST_PROGRAM) return "the pattern is too large; use smaller counts, or + for them";
    return undefined;
  } catch (error) {
    return `expected RE2 syntax, which has no lookaround or backreference (${messageOf(error)})`;
  }
}
