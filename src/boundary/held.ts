/** Secrets that `allow` lets through. They wait in the vault, and a numbered marker keeps their place. */
import { dataOf, type Part } from "../../protocol/a2a/model.ts";
import { isObject, pointerSteps, valueAt } from "../../protocol/json.ts";

/** Replaces the text at each pointer into the first data part by a marker, and adds it to `held`. */
export function hold(
  parts: Part[],
  pointers: readonly string[],
  held: string[],
  isOurs: (value: string) => boolean,
): Part[] {
  const index = parts.findIndex((part) => part.data !== undefined);
  if (index < 0 || pointers.length === 0) return parts;
  const data = structuredClone(dataOf(parts));
  for (const steps of pointers.map(pointerSteps)) {
    const value = valueAt(data, steps);
    if (typeof value !== "string" || isOurs(value)) continue;
    Reflect.set(Object(valueAt(data, steps.slice(0, -1))), steps.at(-1) ?? "", `[held:${held.push(value) - 1}]`);
  }
  return parts.with(index, { ...parts[index], data });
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
