/** A schema for a server that compiles it to a grammar, as llama.cpp does, and has failed on the one as written. */

import { isObject, type JsonObject } from "../../protocol/json.ts";
import { toJson } from "../../protocol/json-text/number.ts";

/** A grammar has only some of what regular expressions have, and spells out each repetition up to a bound. */
const IN_WORDS = ["pattern", "minLength", "maxLength", "minItems", "maxItems"];
const SCHEMA_MAPS = ["properties", "$defs", "definitions"];
const SCHEMA_SLOTS = ["items", "prefixItems", "allOf", "anyOf", "oneOf"];
/** llama.cpp takes `{}` for an object, and `true` not at all. */
const ANY_VALUE = { description: "Any value." };

/** The result keeps the shape and accepts more. The model reads in a description what the grammar no longer holds. */
export function looseSchema(schema: JsonObject): JsonObject {
  const entries = Object.entries(schema);
  const isInWords = ([keyword, value]: [string, unknown]) =>
    IN_WORDS.includes(keyword) || (keyword === "$ref" && value === "#");
  const kept = entries
    .filter((entry) => !isInWords(entry) && !(entry[0] === "items" && entry[1] === false))
    .map(([keyword, value]) => [keyword, loosenedAt(keyword, value)]);
  const moved = entries.filter(isInWords).map(([keyword, value]) => `${keyword}: ${toJson(value)}`);
  if (moved.length === 0) return Object.fromEntries(kept);
  const description = [schema.description, `(${moved.join(", ")})`].filter(Boolean).join(" ");
  return { ...Object.fromEntries(kept), description };
}

function loosenedAt(keyword: string, value: unknown): unknown {
  // Here `true` and `false` are understood.
  if (keyword === "additionalProperties") return isObject(value) ? looseSchema(value) : value;
  if (SCHEMA_SLOTS.includes(keyword)) return Array.isArray(value) ? value.map(loosened) : loosened(value);
  if (!SCHEMA_MAPS.includes(keyword) || !isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, loosened(member)]));
}

function loosened(schema: unknown): JsonObject {
  return isObject(schema) ? looseSchema(schema) : ANY_VALUE;
}
