/** What a field says about itself, from its schema. */
import { isObject } from "../../../../../protocol/json.ts";
import { propertiesOf, type Shape, shown } from "./shape.ts";

const LIMITS: Record<string, (limit: string) => string> = {
  minimum: (limit) => `at least ${limit}`,
  exclusiveMinimum: (limit) => `above ${limit}`,
  maximum: (limit) => `at most ${limit}`,
  exclusiveMaximum: (limit) => `below ${limit}`,
  multipleOf: (step) => `a multiple of ${step}`,
  minLength: (limit) => `${limit} or more characters`,
  maxLength: (limit) => `up to ${limit} characters`,
  minItems: (limit) => `${limit} or more items`,
  maxItems: (limit) => `up to ${limit} items`,
};

export function kindOf({ kind, schema }: Shape): string {
  if (kind === "text" && typeof schema.format === "string") return schema.format;
  return kind === "variants" ? "one of several" : schema.type === "boolean" ? "boolean" : kind;
}

export function hintOf({ kind, schema }: Shape): string {
  // Zod gives every integer the bounds of a double.
  const limits = Object.entries(LIMITS).flatMap(([keyword, words]) => {
    const limit = schema[keyword];
    return limit === undefined || Math.abs(Number(limit)) === Number.MAX_SAFE_INTEGER ? [] : words(String(limit));
  });
  if (typeof schema.pattern === "string" && !schema.format && kind === "text") limits.push(`matches ${schema.pattern}`);
  const description = typeof schema.description === "string" ? schema.description : "";
  return [description, limits.length > 0 && `(${limits.join(", ")})`].filter(Boolean).join(" ");
}

export function placeholderOf({ schema }: Shape): string | undefined {
  const example = Array.isArray(schema.examples) ? schema.examples[0] : undefined;
  if (schema.default !== undefined && schema.default !== null) return shown(schema.default);
  return example === undefined ? undefined : `such as ${shown(example)}`;
}

/** A variant goes by its title, or else by its tag, its first fields or its kind. */
export function nameOf(variant: Shape): string {
  const { schema } = variant;
  if (typeof schema.title === "string") return schema.title;
  if (variant.kind === "choice" && schema.type !== "boolean")
    return variant.choices
      .slice(0, 3)
      .map(({ label }) => label)
      .join(", ");
  const tag = Object.values(propertiesOf(schema))
    .filter(isObject)
    .find((property) => "const" in property);
  return tag ? shown(tag.const) : Object.keys(propertiesOf(schema)).slice(0, 3).join(", ") || kindOf(variant);
}
