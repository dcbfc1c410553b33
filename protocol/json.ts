import * as z from "zod";
import { attempt, WaybillError } from "./errors.ts";

export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Any JSON object, passed on as it is rather than copied. */
export const jsonObject = z.custom<JsonObject>(isObject, "expected an object");

/** An optional field that is dropped if it is invalid, so that it doesn't fail the whole parse. */
export const lenient = <T>(schema: z.ZodType<T>) => schema.optional().catch(undefined);

/** Parses untrusted JSON. Everything later may recurse freely, because depth is bounded here. */
export function parseJson(text: string, maxDepth: number): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text.charCodeAt(0) === 0xfeff ? text.slice(1) : text);
  } catch {
    // The engine's own message quotes the text, which may hold a secret.
    throw new WaybillError("PARSE_ERROR", "The body is not valid JSON.");
  }
  if (deeperThan(value, maxDepth)) {
    throw new WaybillError("JSON_TOO_DEEP", `The JSON nests deeper than ${maxDepth} levels (limits.jsonDepth).`);
  }
  return value;
}

function deeperThan(value: unknown, depth: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  if (depth === 0) return true;
  for (const item of Array.isArray(value) ? value : Object.values(value)) {
    if (typeof item === "object" && deeperThan(item, depth - 1)) return true;
  }
  return false;
}

/** Checks a value against a schema, and names the first field that is wrong. */
export function check<T>(schema: z.ZodType<T>, value: unknown, code: WaybillError["code"], what: string): T {
  let parsed: z.ZodSafeParseResult<T>;
  try {
    parsed = schema.safeParse(value);
  } catch (cause) {
    // Zod compares the `length` of whatever stands for a string or a list, which throws if that is an odd object.
    if (!(cause instanceof TypeError)) throw cause;
    throw new WaybillError(code, `Invalid ${what}: a field has the wrong type.`, { cause });
  }
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  const where = issue?.path.length ? ` at ${issue.path.join(".")}` : "";
  throw new WaybillError(code, `Invalid ${what}${where}: ${issue?.message.replace(/^Invalid input: /, "")}.`);
}

/** Returns the entries whose keys pass a test, or undefined if none does. */
export function pick(object: JsonObject | undefined, keep: (key: string) => boolean): JsonObject | undefined {
  if (!object) return undefined;
  const keys = Object.keys(object);
  const kept = keys.filter((key) => keep(key));
  if (kept.length === 0) return undefined;
  return kept.length === keys.length ? { ...object } : Object.fromEntries(kept.map((key) => [key, object[key]]));
}

/** Escapes a text as it would be between the quotes of a JSON string. */
export function escapeJson(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

/** Parses JSON. Returns undefined if the text is not JSON. */
export function jsonIn(text: string): unknown {
  return attempt(() => JSON.parse(text));
}

/** Extends a JSON Pointer (RFC 6901) by one step. */
export function pointerTo(parent: string, key: string | number): string {
  return `${parent}/${String(key).replaceAll("~", "~0").replaceAll("/", "~1")}`;
}

export function pointerOf(steps: readonly (string | number)[]): string {
  return steps.reduce<string>(pointerTo, "");
}

export function pointerSteps(pointer: string): string[] {
  return pointer
    .split("/")
    .slice(1)
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
}

export function valueAt(value: unknown, steps: readonly string[]): unknown {
  let current = value;
  for (const step of steps) {
    if (typeof current !== "object" || current === null || !Object.hasOwn(current, step)) return undefined;
    current = Reflect.get(current, step);
  }
  return current;
}
