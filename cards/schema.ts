/** Validates against agents' JSON Schemas. It generates no code, which Workers forbids, and fetches nothing. */
import { dereference, type OutputUnit, type Schema, type SchemaDraft, validate } from "@cfworker/json-schema";
import { isObject, type JsonObject, pointerSteps, valueAt } from "../protocol/json.ts";
import { withDoubles } from "../protocol/json-text/conversions.ts";
import { compareNumbers, ExactNumber, isNumber, isWhole, toJson } from "../protocol/json-text/number.ts";
import { inCommonDialect } from "../protocol/mcp/normalize/schemas.ts";

const TYPES: unknown[] = ["object", "array", "string", "number", "integer", "boolean", "null"];
const SCHEMA_MAPS = ["properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"];
const SCHEMA_SLOTS = [
  ...["items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"],
  ...["additionalProperties", "unevaluatedProperties", "propertyNames"],
  ...["allOf", "anyOf", "oneOf", "not", "if", "then", "else"],
];
/** Keywords that run a regular expression, with which a hostile schema could stall the gateway. */
const RUNS_PATTERNS = ["pattern", "format"];
/** Keywords under which a looser schema can refuse more. */
const INVERTS = ["oneOf", "not", "if", "contains"];

function* subschemas(schema: unknown): Generator<JsonObject> {
  if (Array.isArray(schema)) for (const item of schema) yield* subschemas(item);
  if (!isObject(schema)) return;
  yield schema;
  for (const slot of SCHEMA_SLOTS) yield* subschemas(schema[slot]);
  for (const map of SCHEMA_MAPS) if (isObject(schema[map])) yield* subschemas(Object.values(schema[map]));
}

/** Throws for a schema that all clients would reject, and returns warnings for one that only some would. */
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

/** For a larger schema, only `required` is checked. */
const LARGEST_SCHEMA = 256 * 1024;
/** The work that one check may do, in characters read: a fixed amount, plus a number of readings of the value. */
const BUDGET = { fixed: 4_000_000, readings: 32, perVisit: 200 };
/** A check can't be paused. So for a value with more members and items, or a longer key, only `required` is checked. */
const MAX_VALUES = 20_000;
const LONGEST_KEY = 1024;
/** Only these keywords read all of a string. */
const READS_TEXT = ["minLength", "maxLength", "uniqueItems"];

/** These can fail only because a number was rounded for the check. */
const NEEDS_DIGITS = ["exclusiveMinimum", "exclusiveMaximum", "multipleOf", "uniqueItems", "oneOf", "not"];

type Check = (value: unknown) => OutputUnit[];

const checks = new WeakMap<JsonObject, Check>();

/** Returns why a value doesn't fit a schema, or undefined if it does. What we can't check is left to the agent. */
export function violation(schema: JsonObject, value: unknown): string | undefined {
  try {
    const check = checks.get(schema) ?? boundedCheck(schema);
    checks.set(schema, check);
    const errors = check(value);
    const error =
      errors.find(({ keyword }) => keyword === "additionalProperties") ??
      // An optional value is often "this or null", and whoever gave one did not mean null.
      errors.findLast(({ error }) => !error.endsWith('Expected "null".')) ??
      errors.at(-1);
    const place = error?.instanceLocation.slice(1);
    return error && (place ? `${place}: ${error.error}` : error.error);
  } catch {
    return undefined;
  }
}

/** `violation` for a form. Its fields are flat, and their numbers are checked by their digits. */
export function formViolation(form: JsonObject, content: unknown): string | undefined {
  for (const [key, field] of Object.entries(isObject(form.properties) ? form.properties : {})) {
    const value = valueAt(content, [key]);
    const fault = isObject(field) && isNumber(value) && numberFault(field, value);
    if (fault) return `/${key}: ${value} ${fault}.`;
  }
  return violation(form, content);
}

function numberFault(field: JsonObject, value: number | ExactNumber): string | undefined {
  const { type, minimum, maximum, exclusiveMinimum: above, exclusiveMaximum: below } = field;
  const choices = "const" in field ? [field.const] : field.enum;
  const isChosen = (choice: unknown) => isNumber(choice) && compareNumbers(value, choice) === 0;
  if (type === "integer" && !isWhole(value)) return "is not an integer";
  if (isNumber(minimum) && compareNumbers(value, minimum) < 0) return `is less than ${minimum}`;
  if (isNumber(maximum) && compareNumbers(value, maximum) > 0) return `is greater than ${maximum}`;
  if (isNumber(above) && compareNumbers(value, above) <= 0) return `is not greater than ${above}`;
  if (isNumber(below) && compareNumbers(value, below) >= 0) return `is not less than ${below}`;
  return Array.isArray(choices) && !choices.some(isChosen) ? `is none of ${toJson(choices)}` : undefined;
}

/** A check that runs no pattern, and throws once it has done too much work. */
function boundedCheck(schema: JsonObject): Check {
  const required = requiredOf(schema);
  // The validator would list all the keys of a wide object.
  const narrowed = (value: JsonObject) =>
    Object.fromEntries(required.filter((key) => Object.hasOwn(value, key)).map((key) => [key, true]));
  const onlyRequired: Check = (value) => (isObject(value) ? validate(narrowed(value), { required }).errors : []);
  if (JSON.stringify(schema).length > LARGEST_SCHEMA) return onlyRequired;
  const copy: Schema = structuredClone(withDoubles(schema));
  const lookup = dereference(copy);
  // A $ref may lead anywhere, not only to where schemas belong.
  const nodes = [...new Set(subschemas(Object.values(lookup)))];
  const uses = (among: JsonObject[], keywords: string[]) => among.some((node) => keywords.some((key) => key in node));
  const inverted = nodes.flatMap((node) => [...subschemas(INVERTS.map((keyword) => node[keyword]))]);
  const mayInvertPattern = uses(inverted, RUNS_PATTERNS) || (uses(inverted, ["$ref"]) && uses(nodes, RUNS_PATTERNS));
  if (uses(nodes, ["patternProperties"]) || mayInvertPattern) return onlyRequired;

  let left = 0;
  let given = measure(undefined);
  for (const node of nodes) {
    for (const keyword of RUNS_PATTERNS) delete node[keyword];
    respell(node);
    const { $ref, uniqueItems } = node;
    const lists = [node.enum, node.const, node.required, node.type, node.dependentRequired, node.dependencies];
    const branches = Object.values(node).flatMap((item) => (typeof item === "object" && item ? Object.keys(item) : []));
    const weight = BUDGET.perVisit + JSON.stringify([lists, branches]).length;
    const readsText = READS_TEXT.some((keyword) => keyword in node);
    // The validator has no hook, but it reads $ref once on each visit to a schema.
    Object.defineProperty(node, "$ref", {
      get() {
        left -= weight + (given.size + (readsText ? given.text : 0)) * (uniqueItems ? given.longest + 1 : 1);
        if (left < 0) throw new RangeError("The schema takes too much work.");
        return $ref;
      },
    });
  }
  return (value) => {
    given = measure(value);
    if (given.values > MAX_VALUES) return onlyRequired(value);
    left = BUDGET.fixed + BUDGET.readings * given.size + given.text;
    const { errors } = validate(withDoubles(value), copy, draftOf(schema) === "2020-12" ? "2020-12" : "7", lookup);
    return given.isRounded && errors.some(({ keyword }) => NEEDS_DIGITS.includes(keyword)) ? [] : errors;
  };
}

/** Rewrites what draft 4 and OpenAPI spell in their own way, since schemas mix them without saying so. */
function respell(node: JsonObject): void {
  const common = inCommonDialect(node);
  for (const keyword of ["exclusiveMinimum", "exclusiveMaximum"]) if (keyword in node) node[keyword] = common[keyword];
  if (node.nullable !== true) return;
  if (node.type) node.type = [node.type, "null"].flat();
  if (Array.isArray(node.enum)) node.enum = [...node.enum, null];
}

interface Measure {
  values: number;
  /** In characters, but for the `text` of its strings. */
  size: number;
  text: number;
  /** The length of its longest array. */
  longest: number;
  /** Whether it has a number that no double holds. */
  isRounded?: boolean;
}

/** It stops once there are more than `MAX_VALUES`. */
function measure(value: unknown, sum: Measure = { values: 0, size: 0, text: 0, longest: 0 }): Measure {
  sum.values++;
  sum.size += 4;
  if (typeof value === "string") sum.text += value.length;
  else if (value instanceof ExactNumber) sum.isRounded ||= value.isRounded;
  else if (Array.isArray(value)) {
    sum.longest = Math.max(sum.longest, value.length);
    for (let at = 0; at < value.length && sum.values <= MAX_VALUES; at++) measure(value[at], sum);
  } else if (isObject(value)) {
    for (const key of Object.keys(value)) {
      if (key.length > LONGEST_KEY) sum.values = Infinity;
      if (sum.values > MAX_VALUES) break;
      sum.size += key.length + 4;
      measure(value[key], sum);
    }
  }
  return sum;
}

/** Whether a schema declares the property at a path, also through local references and alternatives. */
export function declares(schema: JsonObject, steps: readonly string[]): boolean {
  let nodes = new Set<unknown>([schema]);
  for (const [index, step] of steps.entries()) {
    const next = new Set<unknown>();
    for (const node of nodes) {
      if (!isObject(node)) continue;
      if (typeof node.$ref === "string") nodes.add(valueAt(schema, pointerSteps(node.$ref)));
      for (const branch of [node.allOf, node.anyOf, node.oneOf, node.then, node.else].flat()) nodes.add(branch);
      next.add(valueAt(node, ["properties", step]));
      if (/^\d+$/.test(step))
        next.add(valueAt(node, ["prefixItems", step]) ?? valueAt(node.items, [step]) ?? node.items);
      if (index < steps.length - 1) next.add(node.additionalProperties);
    }
    next.delete(undefined);
    nodes = next;
  }
  return nodes.size > 0;
}

export function draftOf({ $schema }: JsonObject): SchemaDraft {
  const dialect = String($schema);
  if (dialect.includes("draft-04")) return "4";
  return /draft-0[67]/.test(dialect) ? "7" : "2020-12";
}

export function requiredOf(schema: JsonObject): string[] {
  return Array.isArray(schema.required) ? schema.required.filter((name) => typeof name === "string") : [];
}
