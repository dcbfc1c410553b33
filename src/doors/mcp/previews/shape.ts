/** Describes a value in few words, so that a model can choose what to read of it. */

import { isContainer, type JsonObject } from "../../../../protocol/json.ts";
import { isNumber } from "../../../../protocol/json-text/number.ts";
import { type Sliced, spend, VALUE_COST } from "../../../../protocol/slices.ts";
import { bytesOf, onCharacter } from "./size.ts";

const MAX_DEPTH = 8;
const MAX_NAME = 64;
/** An object with more keys is likely a map, whose first few members stand for all. */
const MAX_KEYS = 100;
const FEW_KEYS = 5;
const MIN_LONG_STRING = 200;

/** Listing a wide object's keys takes long, so it is done once. */
const listed = new WeakMap<JsonObject, string[]>();

function keysOf(object: JsonObject): string[] {
  const keys = listed.get(object) ?? Object.keys(object).filter((key) => object[key] !== undefined);
  if (keys.length > MAX_KEYS) listed.set(object, keys);
  return keys;
}

/** Keys, types and lengths, as deep as fits in `room` bytes: `{"rows": [500 items, the first: {"id": number}]}`. */
export function shapeOf(value: unknown, room: number): string {
  let shape = sketch(value, 0, 0);
  for (let depth = 0; depth <= MAX_DEPTH; depth++) {
    const fuller = depth === 0 ? sketch(value, 1, FEW_KEYS) : sketch(value, depth, MAX_KEYS);
    if (bytesOf(fuller) > room) break;
    shape = fuller;
  }
  return shape;
}

function sketch(value: unknown, depth: number, width: number): string {
  if (typeof value === "string") return value.length < MIN_LONG_STRING ? "string" : `string of ${value.length}`;
  if (!isContainer(value)) return isNumber(value) ? "number" : value === null ? "null" : typeof value;
  if (Array.isArray(value)) {
    const first = depth > 0 && value.length > 0 ? `, the first: ${sketch(value[0], depth - 1, width)}` : "";
    return `[${counted(value.length, "item")}${first}]`;
  }
  const keys = keysOf(value);
  if (depth === 0) return `{${counted(keys.length, "key")}}`;
  const shown = keys.slice(0, keys.length > width ? FEW_KEYS : width);
  const members = shown.map((key) => `${quoted(key)}: ${sketch(value[key], depth - 1, width)}`);
  return `{${[...members, ...(keys.length > shown.length ? [`and ${keys.length - shown.length} more`] : [])].join(", ")}}`;
}

/** As many of an object's keys as fit in `room` bytes. */
export function keyList(object: JsonObject, room: number): string {
  const keys = keysOf(object);
  const names = keys.slice(0, MAX_KEYS).map(quoted);
  while (bytesOf(names) > room) names.pop();
  const more = keys.length - names.length;
  return [...names, ...(more > 0 ? [`and ${more} more`] : [])].join(", ") || "none";
}

export function* countingLines(text: string): Sliced<number> {
  let lines = text === "" || text.endsWith("\n") ? 0 : 1;
  for (let at = text.indexOf("\n"); at !== -1; at = text.indexOf("\n", at + 1)) {
    lines++;
    if (spend(VALUE_COST)) yield;
  }
  return lines;
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function quoted(name: string): string {
  return JSON.stringify(name.length > MAX_NAME ? `${name.slice(0, onCharacter(name, MAX_NAME))}…` : name);
}
