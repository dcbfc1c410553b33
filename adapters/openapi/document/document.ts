/** A document of any version, read as OpenAPI 3.1 without references. Of its replies, only types and headers are read. */
import * as z from "zod";
import { messageOf } from "../../../protocol/errors.ts";
import { isObject, type JsonObject, jsonObject, lenient, pick, valueAt } from "../../../protocol/json.ts";
import { isNumber } from "../../../protocol/json-text/number.ts";
import { METHODS } from "../../../src/config/kinds/openapi.ts";
import type { DocumentReader } from "./files.ts";
import { type Located, References } from "./references.ts";
import { inOrder, Schemas } from "./schemas.ts";
import { type Dialect, upgradedHead, upgradedOperation } from "./upgrade.ts";

/** YAML reads a bare `2024` or `1.0` as a number. */
const text = lenient(z.preprocess((value) => (isNumber(value) ? String(value) : value), z.string()));
const flag = lenient(z.union([z.boolean(), z.stringbool()]));
const writing = { style: text, explode: flag, allowReserved: flag };

const media = z.object({
  schema: lenient(jsonObject),
  encoding: lenient(z.record(z.string(), z.object({ ...writing, contentType: text }).catch({}))),
});
const content = lenient(z.record(z.string(), media));
const parameter = z.object({ name: text, in: text, required: flag, description: text, ...writing });

const inputs = z.object({
  parameters: z.array(parameter.extend({ schema: lenient(jsonObject), content })).default([]),
  requestBody: z.object({ required: flag, description: text, content }).optional(),
});

const servers = lenient(z.array(z.object({ url: z.string(), variables: lenient(jsonObject) })).min(1));
const security = lenient(z.array(jsonObject));

const heading = z.object({
  operationId: text,
  summary: text,
  description: text,
  deprecated: flag,
  tags: z.array(text).catch([]),
  servers,
  security,
});

const info = z.object({ title: text, summary: text, description: text, version: text }).catch({});

export type Inputs = z.output<typeof inputs>;
export type Media = z.output<typeof media>;
export type Servers = z.output<typeof servers>;

export interface DocumentedOperation extends z.output<typeof heading> {
  method: string;
  path: string;
  /** Throws if the document is wrong about this operation. */
  inputs(): Promise<Inputs>;
  replies(): Promise<{ mediaTypes: string[]; headers: string[] }>;
}

export interface ApiDocument {
  info: z.output<typeof info>;
  servers: Servers;
  securitySchemes: Map<string, JsonObject>;
  operations: DocumentedOperation[];
  /** Why each path that can't be read is left out. */
  warnings: string[];
  schemas: Schemas;
}

interface Context {
  root: JsonObject;
  dialect: Dialect;
  references: References;
  schemas: Schemas;
}

export async function readDocument(reader: DocumentReader): Promise<ApiDocument> {
  const file = reader.root;
  const root = await reader.read(file);
  const dialect = dialectOf(root);
  if (!isObject(root) || !dialect) throw new Error("it has neither `openapi: 3.x` nor `swagger: 2.0`");
  const references = new References(reader);
  const context = { root, dialect, references, schemas: new Schemas(references, dialect) };

  const operations: DocumentedOperation[] = [];
  const warnings: string[] = [];
  const paths = await references.follow({ value: root.paths, file });
  for (const [path, value] of Object.entries(paths.value).filter(([key]) => !key.startsWith("x-"))) {
    try {
      operations.push(...(await operationsAt(path, await references.follow({ ...paths, value }), context)));
    } catch (error) {
      warnings.push(`The path ${JSON.stringify(path)} is withheld: ${messageOf(error)}.`);
    }
  }

  const head = dialect === "swagger" ? swaggerHead(root, file) : root;
  const securitySchemes = new Map<string, JsonObject>();
  for (const [name, value] of Object.entries(valueAt(head, ["components", "securitySchemes"]) ?? {})) {
    securitySchemes.set(name, (await references.follow({ value, file })).value);
  }
  const { schemas } = context;
  return {
    info: info.parse(root.info),
    servers: servers.parse(head.servers),
    securitySchemes,
    operations,
    warnings,
    schemas,
  };
}

function dialectOf(root: unknown): Dialect | undefined {
  if (/^3(\.|$)/.test(String(valueAt(root, ["openapi"])))) return "openapi";
  return /^2(\.|$)/.test(String(valueAt(root, ["swagger"]))) ? "swagger" : undefined;
}

/** A key must not travel in the clear where the API also takes HTTPS, or doesn't say. */
function swaggerHead({ host, basePath, schemes, securityDefinitions }: JsonObject, file: URL): JsonObject {
  const offered = Array.isArray(schemes) ? schemes : [file.protocol === "http:" ? "http" : "https"];
  return upgradedHead({ host, basePath, schemes: [offered.includes("https") ? "https" : "http"], securityDefinitions });
}

async function operationsAt(path: string, item: Located<JsonObject>, context: Context): Promise<DocumentedOperation[]> {
  const methods = Object.keys(item.value).filter((key) => [...METHODS, "TRACE", "QUERY"].includes(key.toUpperCase()));
  return inOrder(methods, async (method) => {
    const operation = await context.references.follow({ ...item, value: item.value[method] });
    const inherited = { ...pick(item.value, (key) => key === "servers"), security: context.root.security };
    return {
      ...heading.parse({ ...inherited, ...operation.value }),
      method: method.toUpperCase(),
      path,
      inputs: () => inputsOf(operation, item, context),
      replies: () => repliesOf(operation, context),
    };
  });
}

async function inputsOf(operation: Located<JsonObject>, item: Located<JsonObject>, context: Context): Promise<Inputs> {
  const { root, dialect, references } = context;
  // An operation's own parameter takes the place of its path's.
  const parameters = new Map<string, JsonObject>();
  for (const { value, file } of [item, operation]) {
    for (const listed of Array.isArray(value.parameters) ? value.parameters : []) {
      const copy = await copyParameter(await references.follow({ value: listed, file }), context);
      parameters.set(copy.in === "body" ? "body" : `${copy.in} ${copy.name}`, copy);
    }
  }
  const { requestBody, consumes = root.consumes } = operation.value;
  const body = isObject(requestBody) && (await references.follow({ ...operation, value: requestBody }));
  const copy = {
    parameters: [...parameters.values()],
    ...(body ? { requestBody: { ...fieldsOf(body), content: await copyContent(body, context) } } : {}),
    ...(Array.isArray(consumes) && consumes.length > 0 && { consumes }),
  };
  return inputs.parse(upgradedOperation(copy, dialect));
}

async function copyParameter(given: Located<JsonObject>, context: Context): Promise<JsonObject> {
  const { dialect, schemas } = context;
  const { schema, content, type, collectionFormat = "csv" } = given.value;
  const fields = fieldsOf(given);
  if (content) return { ...fields, content: await copyContent(given, context) };
  if (schema) return { ...fields, schema: await schemas.copy({ ...given, value: schema }) };
  // Swagger writes the keywords of a schema on the parameter itself, and so do some documents that claim a later version.
  const own = await schemas.copy({ ...given, value: pick(given.value, (key) => key !== "required") });
  if (dialect === "openapi") return { ...fields, schema: own };
  if (collectionFormat === "tsv") throw new Error(`its parameter ${fields.name} has the collectionFormat tsv`);
  return { ...own, ...fields, ...(type === "array" && { collectionFormat }) };
}

function fieldsOf({ value }: Located<JsonObject>): JsonObject {
  return parameter.parse(value);
}

async function copyContent({ value, file }: Located<JsonObject>, { schemas }: Context): Promise<JsonObject> {
  const entries = await inOrder(Object.entries(value.content ?? {}), async ([mediaType, given]) => {
    const { schema, encoding } = media.catch({}).parse(given);
    return [mediaType, { schema: await schemas.copy({ value: schema, file }), encoding }];
  });
  return Object.fromEntries(entries);
}

/** A reply that is described wrongly keeps no call from being made. */
async function repliesOf({ value, file }: Located<JsonObject>, { root, references }: Context) {
  const successes = Object.entries(value.responses ?? {}).filter(([status]) => /^[23]/.test(status));
  const replies = await inOrder(successes, async ([, reply]) => {
    return (await references.follow({ value: reply, file }).catch(() => undefined))?.value;
  });
  const keysOf = (field: string) => replies.flatMap((reply) => Object.keys(reply?.[field] ?? {}));
  const produces = [value.produces ?? root.produces].flat().filter((type) => typeof type === "string");
  return { mediaTypes: [...keysOf("content"), ...produces], headers: keysOf("headers") };
}
