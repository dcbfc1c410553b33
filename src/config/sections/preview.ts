import * as z from "zod";
import { size } from "../units.ts";

/** In bytes. Less would leave no room beside the words that say how to get the rest. */
const MIN_PREVIEW = 2000;

export const PREVIEW_HINT = "expected a size of at least 2kB, such as 20kB, or off";

/** An agent's `preview`, and the parameter of an MCP address. */
export const previewSetting = z.union([z.string(), z.number()], { error: PREVIEW_HINT }).transform((value, context) => {
  if (value === "off") return value;
  const bytes = size.safeParse(value).data ?? 0;
  if (bytes >= MIN_PREVIEW) return bytes;
  context.addIssue({ code: "custom", message: PREVIEW_HINT });
  return z.NEVER;
});
