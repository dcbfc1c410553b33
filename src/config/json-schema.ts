/** The configuration's JSON Schema, for editors. It is made of the zod schemas, and loaded on demand. */
import * as z from "zod";
import { isObject } from "../../protocol/json.ts";
import { keySetSchema } from "../../protocol/key-set.ts";
import { CODE_ONLY } from "./agents.ts";
import { describeSetting } from "./descriptions.ts";
import { configShape } from "./schema.ts";
import { CLIENT_KEYS, URL_KEYS } from "./servers.ts";
import { duration, flag, size } from "./units.ts";

export type JsonSchema = z.core.JSONSchema.JSONSchema;

const refTo = (name: string) => ({ $ref: `#/definitions/${name}` });

/** Draft 7, which every editor knows. */
export function configJsonSchema(): JsonSchema {
  const { agents, mcpServers, servers, mcp, inputs, "mcp.servers": dotted, ...rest } = configShape.shape;
  const inFile = (schema: z.ZodType, path: string[]) => jsonSchemaOf(schema, { path, variable: refTo("variable") });
  const top = inFile(z.strictObject(rest), []);
  const agent = inFile(agents.unwrap().valueType, ["agents", "*"]);
  const settings = Object.entries({ ...agent.properties, envFile: described(["envFile"], { type: "string" }) });
  agent.properties = Object.fromEntries(settings.filter(([key]) => !CODE_ONLY.includes(key)));
  const server = {
    ...agent,
    properties: Object.fromEntries([
      ...Object.keys(agent.properties).map((key) => [key, refTo(`agent/properties/${key}`)]),
      ...URL_KEYS.map((key) => [key, refTo("agent/properties/mcp")]),
      ...[...CLIENT_KEYS, "timeout"].map((key) => [key, described(["client"], {})]),
    ]),
  };
  const block = described(["mcpServers"], { type: "object", additionalProperties: refTo("server") });
  const prompts = described(["inputs"], { type: "array", items: { type: "object", required: ["id"] } });
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "Waybill configuration",
    ...top,
    properties: {
      agents: described(["agents"], {
        type: "object",
        propertyNames: jsonSchemaOf(agents.unwrap().keyType),
        additionalProperties: refTo("agent"),
      }),
      ...top.properties,
      mcpServers: block,
      servers: block,
      "mcp.servers": block,
      mcp: described(["mcpServers"], { type: "object", properties: { servers: block, inputs: prompts } }),
      inputs: prompts,
    },
    definitions: { agent, server, variable: { type: "string", pattern: "\\$\\{[^}]+\\}" } },
  };
}

export interface Rendering {
  /** Where the schema stands in the configuration. With it, settings get their descriptions. */
  path?: string[];
  /** What may stand in the place of any single value. */
  variable?: JsonSchema;
}

/** What a zod schema takes, with the short forms that it converts. It reads alike as draft 7 and as 2020-12. */
export function jsonSchemaOf(schema: z.core.$ZodType, { path, variable }: Rendering = {}): JsonSchema {
  const finish = (node: z.core.JSONSchema._JSONSchema, at: string[]): JsonSchema => {
    if (typeof node === "boolean") return {};
    const { short, default: fallback, $schema: _draft, ...own } = node;
    const { properties, additionalProperties, items } = own;
    if (properties) {
      const fields = Object.entries(properties).map(([key, field]) => {
        const finished = finish(field, [...at, key]);
        return [key, path ? described([...at, key], finished) : finished];
      });
      own.properties = Object.fromEntries(fields);
    }
    if (isObject(additionalProperties)) own.additionalProperties = finish(additionalProperties, [...at, "*"]);
    const item = items && !Array.isArray(items) ? finish(items, at) : undefined;
    if (item) own.items = item;
    if (own.anyOf) own.anyOf = own.anyOf.map((option) => finish(option, at));
    if (own.oneOf) own.oneOf = own.oneOf.map((option) => finish(option, at));
    if (own.maximum === Number.MAX_SAFE_INTEGER) delete own.maximum;
    if (own.minimum === Number.MIN_SAFE_INTEGER) delete own.minimum;

    const isNarrow = own.pattern ?? own.enum ?? ["integer", "number", "boolean"].find((type) => type === own.type);
    const forms = [own, short === "item" ? item : short, isNarrow && variable].filter(isObject);
    const isTelling = fallback !== undefined && !/^(\{\}|\[\])$/.test(JSON.stringify(fallback));
    return { ...(forms.length > 1 ? { anyOf: forms } : own), ...(isTelling && { default: fallback }) };
  };
  return finish(z.toJSONSchema(schema, { io: "input", unrepresentable: "any", override: annotate }), path ?? []);
}

/** Adds what zod can't tell of our conversions. `short` is another form, which `jsonSchemaOf` puts beside this one. */
function annotate({ zodSchema, jsonSchema }: { zodSchema: z.core.$ZodTypes; jsonSchema: JsonSchema }): void {
  const { def } = zodSchema._zod;
  const is = (known: z.ZodType) => def === known._zod.def;
  if (is(duration)) Object.assign(jsonSchema, { anyOf: undefined, type: "string", pattern: "^[\\d.]+ *(ms|s|m|h|d)$" });
  else if (is(size)) jsonSchema.pattern = "^[\\d.]+ *([kKMG]i?B|B)?$";
  else if (is(flag)) jsonSchema.pattern = "^(true|false|yes|no|on|off|1|0)$";
  else if (is(keySetSchema)) jsonSchema.short = { type: "object", required: ["kty"] };
  else if (def.type === "custom") jsonSchema.type = "object";
  else if (def.type === "default") jsonSchema.default = def.defaultValue;
  else if (def.type === "pipe" && def.in._zod.def.type === "transform") {
    const converted = z.parse(def.in, "1");
    if (Array.isArray(converted)) jsonSchema.short = "item";
    else if (isObject(converted)) jsonSchema.short = { type: "string" };
    else if (converted === 1) jsonSchema.short = { type: "string", pattern: "^-?\\d+$" };
    else if (jsonSchema.enum) jsonSchema.short = { enum: jsonSchema.enum.map(Number) };
  }
  if (jsonSchema.format === "date-time") delete jsonSchema.pattern;
  if (jsonSchema.format === "includes") delete jsonSchema.format;
}

function described(path: string[], schema: JsonSchema): JsonSchema {
  return { description: describeSetting(path), ...schema };
}
