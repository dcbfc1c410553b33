/** Secrets that `allow` lets through. They wait in the vault, and a numbered marker keeps their place. */
import type { Part } from "../../protocol/a2a/model.ts";
import { isObject, pointerSteps } from "../../protocol/json.ts";
import { marker, SHORTEST_SECRET } from "./scanner.ts";

/** For one task. Beyond it, secrets are stripped like any other. */
const MOST_HELD = 256;

export interface Holding {
  /** JSON Pointers, in which the step `*` stands for every item or property. */
  pointers: readonly string[];
  held: string[];
  isOurs(value: string): boolean;
}

export function isHeld(value: unknown): boolean {
  return typeof value === "string" && /^\[held:\d+\]$/.test(value);
}

/** Replaces the text at each pointer into the first data part by a marker, and adds it to `held`. */
export function holdArguments(parts: Part[], holding: Holding): Part[] {
  const index = parts.findIndex((part) => part.data !== undefined);
  if (index < 0 || holding.pointers.length === 0) return parts;
  const data = replaceAt(parts[index]?.data, holding, (value) => markerFor(value, holding));
  return parts.with(index, { ...parts[index], data });
}

/** The same for a result, which may be JSON in text, or say in text what its data holds. */
export function holdResult(parts: Part[], holding: Holding): Part[] {
  if (holding.pointers.length === 0) return parts;
  const values = new Set<string>();
  const collect = (value: string) => {
    if (values.size < MOST_HELD) values.add(value);
    return value;
  };
  replaceAt(parts.find((part) => part.data !== undefined)?.data, holding, collect);
  for (const { text } of parts) replaceAt(jsonIn(text), holding, collect);

  const longestFirst = [...values].sort((a, b) => b.length - a.length);
  const holdIn = (text: string, value: string) => {
    const quoted = JSON.stringify(value);
    const rest = text.replaceAll(quoted, () => `"${markerFor(quoted.slice(1, -1), holding)}"`);
    return value.length < SHORTEST_SECRET ? rest : rest.replaceAll(value, () => markerFor(value, holding));
  };
  return holdArguments(parts, holding).map((part) =>
    part.text === undefined ? part : { ...part, text: longestFirst.reduce(holdIn, part.text) },
  );
}

/** Puts held secrets back in their places. */
export function release<T>(value: T, held: readonly string[]): T {
  const visit = (item: unknown): unknown => {
    if (typeof item === "string") return item.replace(/\[held:(\d+)\]/g, (whole, n) => held[Number(n)] ?? whole);
    if (Array.isArray(item)) return item.map(visit);
    return isObject(item) ? Object.fromEntries(Object.entries(item).map(([key, v]) => [key, visit(v)])) : item;
  };
  return held.length === 0 ? value : (visit(value) as T);
}

/** Strips held secrets for good. They were let through for one agent alone. */
export function withhold<T>(value: T): T {
  return release(value, Array(MOST_HELD).fill(marker("held")));
}

function markerFor(value: string, { held }: Holding): string {
  if (!held.includes(value) && held.length < MOST_HELD) held.push(value);
  const index = held.indexOf(value);
  return index < 0 ? value : `[held:${index}]`;
}

function replaceAt(data: unknown, { pointers, isOurs }: Holding, replace: (value: string) => string): unknown {
  const visit = (value: unknown, [step, ...rest]: string[]): unknown => {
    if (step === undefined) {
      return typeof value === "string" && value && !isHeld(value) && !isOurs(value) ? replace(value) : value;
    }
    const follow = (item: unknown, key: string | number) =>
      step === "*" || step === String(key) ? visit(item, rest) : item;
    if (Array.isArray(value)) return value.map(follow);
    return isObject(value) ? Object.fromEntries(Object.entries(value).map(([k, v]) => [k, follow(v, k)])) : value;
  };
  return pointers.map(pointerSteps).reduce(visit, data);
}

function jsonIn(text: string | undefined): unknown {
  try {
    return text && JSON.parse(text);
  } catch {
    return undefined;
  }
}
