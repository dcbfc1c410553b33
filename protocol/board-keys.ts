/** A key is a path. A prefix covers whole segments: `a/b` covers `a/b` and `a/b/c`, and not `a/bc`. */
import { utf8 } from "./encoding.ts";
import { WaybillError } from "./errors.ts";

/** Returns what is wrong with a key, or undefined. Each valid key has exactly one URL. */
export function keyProblem(key: string): string | undefined {
  const segments = key.split("/");
  if (segments.includes("")) return "has an empty segment";
  if (segments.includes(".") || segments.includes("..")) return "has . or .. for a segment";
  if (/[\p{Cc}\p{Cs}\\*]/u.test(key)) return "has a control character, a backslash or a *";
  return undefined;
}

export function checkKey(key: string, maxBytes: number): void {
  if (utf8(key).length > maxBytes) {
    throw new WaybillError("INVALID_PARAMS", `The key is over ${maxBytes} bytes (limits.boardKeyBytes).`);
  }
  const fault = keyProblem(key);
  if (fault) throw new WaybillError("INVALID_PARAMS", `The key ${fault}. Write it as a path, such as plans/today.`);
}

/** A prefix may be written `a`, `a/` or `a/*`, and the whole board `*`. */
export function prefixOf(written: string): string {
  return written === "*" ? "" : written.replace(/(?<=.)\/\*?$/, "");
}

export function isUnder(key: string, prefix: string): boolean {
  return prefix === "" || key === prefix || key.startsWith(`${prefix}/`);
}

/** Compares in UTF-8 byte order, which differs from JavaScript's string order above U+FFFF. */
export function compareKeys(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
}

/** The path at which a key is served, relative to the public URL. */
export function boardPath(key: string): string {
  return `/board/${key.split("/").map(encodeURIComponent).join("/")}`;
}
