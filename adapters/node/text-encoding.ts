import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { configError } from "../../src/config/parse.ts";

/** Decodes UTF-8, or the UTF-16 that a byte order mark announces. `name` stands for the file in the error. */
export function decodeText(bytes: Uint8Array, name = "It"): string {
  const text = legacyHookDecode(bytes);
  if (!text.includes("\0")) return text;
  throw configError([`${name} has NUL bytes, as UTF-16 without a byte order mark does. Save it as UTF-8.`]);
}
