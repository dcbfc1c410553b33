import type { JsonObject } from "../../../protocol/json.ts";
import { ExactNumber } from "../../../protocol/json-text/number.ts";

/** What V8 spends on a value beside its characters, and on an object or an array beside its values. */
const VALUE_BYTES = 16;
const CONTAINER_BYTES = 48;
/** With one such character, a whole string takes two bytes for each. On any other string the test costs nothing. */
const WIDE = /[\u0100-\uffff]/;
const MIN_TESTED_LENGTH = 64;

/** About how many bytes of heap a JSON value takes. It stops counting once it is past `limit`. */
export function weightOf(value: unknown, limit = Infinity): number {
  if (typeof value === "string") {
    return VALUE_BYTES + (value.length >= MIN_TESTED_LENGTH && WIDE.test(value) ? 2 : 1) * value.length;
  }
  if (typeof value !== "object" || value === null) return value === undefined ? 0 : VALUE_BYTES;
  let weight = CONTAINER_BYTES;
  if (Array.isArray(value)) {
    for (let at = 0; at < value.length && weight <= limit; at++) weight += weightOf(value[at], limit - weight);
    return weight;
  }
  const object = value as JsonObject;
  if (typeof object.toJSON === "function") {
    return value instanceof ExactNumber ? weight + value.digits.length : weightOf(object.toJSON(), limit);
  }
  for (const key in object) {
    weight += key.length + weightOf(object[key], limit - weight);
    if (weight > limit) break;
  }
  return weight;
}
