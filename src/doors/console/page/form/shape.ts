/** Reads a JSON Schema as the control that it needs, however pydantic, zod or an OpenAPI document has spelled it. */
import { attempt } from "../../../../../protocol/errors.ts";
import { isObject, type JsonObject, pointerSteps, valueAt } from "../../../../../protocol/json.ts";
import { isNumber, toJson } from "../../../../../protocol/json-text/number.ts";

/** How deep a new value is filled in. An object may need another of its own kind. */
const MAX_OPENED = 3;
const ANY_TYPE = ["string", "number", "boolean", "object", "array", "null"];

export interface Choice {
  value: unknown;
  label: string;
}

/** `schema` has no `$ref` or `allOf` left at its top. */
export type Shape = { schema: JsonObject; isNullable: boolean } & (
  | { kind: "text" | "file" | "number" | "integer" | "object" | "list" }
  | { kind: "choice"; choices: Choice[] }
  | { kind: "variants"; variants: Shape[] }
);

export function shapeOf(given: unknown, root: JsonObject): Shape {
  const unions = new Set<unknown>();
  return shapeWithin(resolved(given, root), root, unions);
}

/** `unions` are those that have been opened for this value. One that comes again adds nothing. */
function shapeWithin(schema: JsonObject, root: JsonObject, unions: Set<unknown>): Shape {
  const { anyOf, oneOf, title, description, default: initial, ...shared } = schema;
  const values = "const" in schema ? [schema.const] : schema.enum;
  if (Array.isArray(values)) {
    const label = (value: unknown) =>
      "const" in schema && unions.size > 0 && typeof title === "string" ? title : shown(value);
    const choices = values.filter((value) => value !== null).map((value) => ({ value, label: label(value) }));
    return { kind: "choice", choices, schema, isNullable: values.includes(null) };
  }
  const types = [schema.type ?? impliedType(schema)].flat();
  const options =
    [anyOf, oneOf].find(Array.isArray) ?? (types.length > 1 ? types.map((type) => ({ type })) : undefined);
  if (!options) return plainShape(types[0], schema);
  if (unions.has(options)) return { kind: "choice", choices: [], schema, isNullable: false };
  unions.add(options);

  const shapes = options.map((option) => shapeWithin(merged(resolved(option, root), shared), root, unions));
  const isNullable = shapes.some((shape) => shape.isNullable);
  const variants = shapes
    .flatMap((shape) => (shape.kind === "variants" ? shape.variants : shape))
    .filter((shape) => shape.kind !== "choice" || shape.choices.length > 0);
  const [only, another] = variants;
  if (only && !another) return { ...only, isNullable, schema: merged({ description, default: initial }, only.schema) };
  if (!variants.every((shape) => shape.kind === "choice")) return { kind: "variants", variants, schema, isNullable };
  return { kind: "choice", choices: variants.flatMap(({ choices }) => choices), schema, isNullable };
}

function plainShape(type: unknown, schema: JsonObject): Shape {
  const base = { schema, isNullable: type === "null" || schema.nullable === true };
  if (type === "number" || type === "integer" || type === "object") return { ...base, kind: type };
  if (type === "array") return { ...base, kind: "list" };
  if (type !== "boolean" && type !== "null")
    return { ...base, kind: schema.contentEncoding === "base64" ? "file" : "text" };
  const choices = type === "null" ? [] : [true, false].map((value) => ({ value, label: String(value) }));
  return { ...base, kind: "choice", choices };
}

function impliedType({ properties, additionalProperties, items, prefixItems }: JsonObject): string | string[] {
  return properties || additionalProperties ? "object" : items || prefixItems ? "array" : ANY_TYPE;
}

function resolved(given: unknown, root: JsonObject, followed = new Set<string>()): JsonObject {
  const { $ref, allOf, ...own } = isObject(given) ? given : {};
  const parts = Array.isArray(allOf) ? allOf : [];
  if (typeof $ref !== "string" || followed.has($ref)) {
    return parts.map((part) => resolved(part, root, followed)).reduce(merged, own);
  }
  followed.add($ref);
  const steps = attempt(() => pointerSteps(decodeURIComponent($ref.replace(/^#/, ""))));
  const target = steps && valueAt(root, steps);
  // A definition without a title goes by its name.
  return merged(resolved({ ...own, allOf: [target, ...parts] }, root, followed), { title: steps?.at(-1) });
}

/** What both say of a value. Where they differ, the first counts. */
function merged(first: JsonObject, second: JsonObject): JsonObject {
  const all = { ...second, ...Object.fromEntries(Object.entries(first).filter(([, value]) => value !== undefined)) };
  const [own, other] = [first.properties, second.properties];
  if (isObject(own) && isObject(other)) {
    const both = Object.keys(own).filter((name) => Object.hasOwn(other, name));
    const joined = both.map((name) => [name, { allOf: [own[name], other[name]] }]);
    all.properties = { ...own, ...other, ...Object.fromEntries(joined) };
  }
  return { ...all, required: [...new Set([...requiredOf(first), ...requiredOf(second)])] };
}

export function requiredOf({ required }: JsonObject): string[] {
  return Array.isArray(required) ? required : [];
}

export function propertiesOf({ properties }: JsonObject): JsonObject {
  return isObject(properties) ? properties : {};
}

/** The schemas of a tuple's places, and that of any further item. */
export function itemsOf({ prefixItems, items, additionalItems }: JsonObject): { places: unknown[]; rest: unknown } {
  const places = [prefixItems, items].find(Array.isArray) ?? [];
  return { places, rest: Array.isArray(items) ? additionalItems : items };
}

/** The value that a field has when it is first shown: all that it needs, and nothing that it doesn't. */
export function initialOf(shape: Shape, root: JsonObject, depth = 0): unknown {
  const { schema } = shape;
  if (schema.default !== undefined && schema.default !== null) return schema.default;
  if (depth > MAX_OPENED) return undefined;
  const inner = (given: unknown) => initialOf(shapeOf(given, root), root, depth + 1);
  switch (shape.kind) {
    case "text":
      return "";
    case "choice":
      return shape.choices.length === 1 ? shape.choices[0]?.value : undefined;
    case "variants":
      return shape.variants[0] && initialOf(shape.variants[0], root, depth);
    case "list":
      return itemsOf(schema).places.map(inner);
    case "object": {
      // A tag that has one value tells variants apart, also where a default makes it optional.
      const isTag = (given: unknown) => isObject(given) && "const" in given;
      const needed = Object.entries(propertiesOf(schema)).filter(
        ([name, given]) => requiredOf(schema).includes(name) || isTag(given),
      );
      return Object.fromEntries(needed.map(([name, given]) => [name, inner(given)]));
    }
    default:
      return undefined;
  }
}

/** How well a value fits a shape. It is 0 if the shape's control could not show it. */
export function fitOf(shape: Shape, value: unknown, root: JsonObject): number {
  switch (shape.kind) {
    case "text":
    case "file":
      return typeof value === "string" ? 2 : 0;
    case "number":
    case "integer":
      // What is typed stays a string until it is a number.
      return isNumber(value) ? 2 : Number(typeof value === "string");
    case "choice":
      return shape.choices.some((choice) => toJson(choice.value) === toJson(value)) ? 3 : 0;
    case "variants":
      return Math.max(...shape.variants.map((variant) => fitOf(variant, value, root)));
    case "list":
      return Number(Array.isArray(value));
    case "object": {
      if (!isObject(value)) return 0;
      const known = Object.entries(propertiesOf(shape.schema)).filter(([name]) => Object.hasOwn(value, name));
      return known.reduce((sum, [name, given]) => sum + fitOf(shapeOf(given, root), value[name], root), 1);
    }
  }
}

export function shown(value: unknown): string {
  return typeof value === "string" && value !== "" ? value : toJson(value);
}
