/** Data in a model's words, and its check against a schema that the operator wrote. */
import { type Schema, Validator } from "@cfworker/json-schema";
import { draftOf, reviewSchema } from "../../../cards/schema.ts";
import { type JsonObject, parseJson } from "../../../protocol/json.ts";

/** The JSON that a text is, or else that its last fenced block of JSON holds. Nothing if there is none. */
export function jsonIn(text: string, maxDepth: number): unknown {
  const fenced = text.split("```").filter((_, index) => index % 2 === 1);
  const [open, close] = [text.indexOf("```"), text.lastIndexOf("```")];
  // The JSON may have a fence of its own in a string.
  const outermost = open < close ? [text.slice(open + 3, close)] : [];
  const blocks = [...outermost, ...fenced.slice(-8).reverse()].map((block) => block.replace(/^json\w?/i, ""));
  for (const candidate of [text, ...blocks]) {
    try {
      return parseJson(candidate, maxDepth);
    } catch {
      // The next may be JSON.
    }
  }
  return undefined;
}

/**
 * Gives why a value doesn't fit, or nothing if it does. Unlike an agent's schema, this one has nobody behind it to
 * check again: so its patterns run, and what can't be checked doesn't fit. `format` is an annotation.
 */
export function schemaCheck(schema: JsonObject): (value: unknown) => string | undefined {
  reviewSchema(schema);
  const copy: Schema = JSON.parse(JSON.stringify(schema), (key, value) =>
    key === "format" && typeof value === "string" ? undefined : value,
  );
  const validator = new Validator(copy, draftOf(schema));
  return (value) => {
    if (value === undefined) return "It is not JSON.";
    try {
      const { errors } = validator.validate(value);
      const error = errors.find(({ keyword }) => keyword === "additionalProperties") ?? errors.at(-1);
      return error && `At ${error.instanceLocation.slice(1) || "the top"}: ${error.error}`;
    } catch {
      return "The schema can't be applied to it.";
    }
  };
}
