/** Checks a call's parameters. Its body is for the API to judge, since documents are often stricter than their servers. */
import { didYouMean } from "../../../cards/names.ts";
import { requiredOf, violation } from "../../../cards/schema.ts";
import { WaybillError } from "../../../protocol/errors.ts";
import { isObject, type JsonObject, pick } from "../../../protocol/json.ts";
import type { Tool } from "../../../protocol/mcp/tool.ts";
import { BODY } from "../operation.ts";

const MAX_NAMED = 30;

const parameterSchemas = new WeakMap<JsonObject, JsonObject>();

/** Returns the arguments without those that are null, since a URL and a header have no way to say that. */
export function checkedArguments({ inputSchema }: Tool, given: JsonObject): JsonObject {
  const args = pick(given, (name) => given[name] !== null) ?? {};
  const properties = isObject(inputSchema.properties) ? inputSchema.properties : {};
  const names = Object.keys(properties);
  const stray = Object.keys(args)
    .find((name) => !Object.hasOwn(properties, name))
    ?.slice(0, 100);
  if (stray !== undefined) {
    const hint = didYouMean(stray, names) || ` It takes ${names.slice(0, MAX_NAMED).join(", ") || "none"}.`;
    throw invalid(`There is no argument ${JSON.stringify(stray)}.${hint}`);
  }
  const missing = requiredOf(inputSchema).filter((name) => !Object.hasOwn(args, name));
  if (missing.length > 0) throw invalid(`It needs ${missing.join(", ")}.`);

  const schema = parameterSchemas.get(inputSchema) ?? withoutBody(inputSchema, properties);
  parameterSchemas.set(inputSchema, schema);
  const problem = violation(schema, pick(args, (name) => name !== BODY) ?? {});
  if (problem) throw invalid(problem);
  return args;
}

export function invalid(problem: string): WaybillError {
  return new WaybillError("INVALID_ARGUMENTS", `Invalid arguments: ${problem}`);
}

function withoutBody({ $defs }: JsonObject, all: JsonObject): JsonObject {
  const properties = pick(all, (name) => name !== BODY) ?? {};
  return JSON.stringify(properties).includes('"$ref"') ? { properties, $defs } : { properties };
}
