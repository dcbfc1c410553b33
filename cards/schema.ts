/** Checks against JSON Schemas that agents wrote. No code is generated, which Workers forbids, and nothing is fetched. */
import { type Schema, type SchemaDraft, Validator } from "@cfworker/json-schema";
import { isObject, type JsonObject } from "../protocol/json.ts";

const TYPES: unknown[] = ["object", "array", "string", "number", "integer", "boolean", "null"];
const SCHEMA_MAPS = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
const SCHEMA_SLOTS = [
  ...["items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"],
  ...["additionalProperties", "unevaluatedProperties", "propertyNames"],
  ...["allOf", "anyOf", "oneOf", "not", "if", "then", "else"],
];
/** Keywords that run a regular expression, which a hostile one would turn into a stalled gateway. */
const RUNS_PATTERNS = ["pattern", "format"];
/** Keywords under which a looser schema can refuse more. */
const INVERTS = ["oneOf", "not", "if", "maxContains"];

function* subschemas(schema: unknown): Generator<JsonObject> {
  if (Array.isArray(schema)) for (const item of schema) yield* subschemas(item);
  if (!isObject(schema)) return;
  yield schema;
  for (const slot of SCHEMA_SLOTS) yield* subschemas(schema[slot]);
  for (const map of SCHEMA_MAPS) if (isObject(schema[map])) yield* subschemas(Object.values(schema[map]));
}

/** Throws for a schema that clients would reject, and gives remarks on one that only some would. */
export function reviewSchema(schema: JsonObject | undefined): string[] {
  const remarks = new Set<string>();
  for (const { type, items, prefixItems, required, properties } of subschemas(schema)) {
    const unknown = [type ?? []].flat().find((name) => !TYPES.includes(name));
    if (unknown !== undefined) throw new Error(`its schema has the unknown type ${JSON.stringify(unknown)}`);
    if (required !== undefined && !Array.isArray(required)) throw new Error("its schema's required is not a list");
    if (properties !== undefined && !isObject(properties)) throw new Error("its schema's properties is not an object");
    if (type === "array" && items === undefined && prefixItems === undefined) {
      remarks.add("an array in its schema has no items, which some model providers reject");
    }
  }
  return [...remarks];
}

const validators = new WeakMap<JsonObject, Validator>();

/** Why a value doesn't fit a schema, or nothing if it does. What we can't check is left to the agent. */
export function violation(schema: JsonObject, value: unknown): string | undefined {
  try {
    const validator = validators.get(schema) ?? new Validator(withoutPatterns(schema), draftOf(schema));
    validators.set(schema, validator);
    const { errors } = validator.validate(value);
    const error = errors.find(({ keyword }) => keyword === "additionalProperties") ?? errors.at(-1);
    const place = error?.instanceLocation.slice(1);
    return error && (place ? `${place}: ${error.error}` : error.error);
  } catch {
    return undefined;
  }
}

function withoutPatterns(schema: JsonObject): Schema {
  const copy = structuredClone(schema);
  const nodes = [...subschemas(copy)];
  const uses = (keywords: string[]) => nodes.some((node) => keywords.some((keyword) => keyword in node));
  if (uses(["patternProperties"]) || (uses(RUNS_PATTERNS) && uses(INVERTS))) return { required: requiredOf(schema) };
  for (const node of nodes) for (const keyword of RUNS_PATTERNS) delete node[keyword];
  return copy;
}

function draftOf({ $schema }: JsonObject): SchemaDraft {
  const dialect = String($schema);
  if (dialect.includes("draft-04")) return "4";
  return /draft-0[67]/.test(dialect) ? "7" : "2020-12";
}

export function requiredOf(schema: JsonObject): string[] {
  return Array.isArray(schema.required) ? schema.required.filter((name) => typeof name === "string") : [];
}
