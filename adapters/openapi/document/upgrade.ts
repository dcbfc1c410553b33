/**
 * Brings pieces of a document to OpenAPI 3.1. The library takes whole documents, so each piece goes in one of its own:
 * a piece that is wrong then spoils no other, and what no call needs is never visited.
 */
import { upgradeFromTwoToThree } from "@scalar/openapi-upgrader/2.0-to-3.0";
import { upgradeFromThreeToThreeOne } from "@scalar/openapi-upgrader/3.0-to-3.1";
import { isObject, type JsonObject, valueAt } from "../../../protocol/json.ts";
import { fromJson, unmarked } from "../../../protocol/json-text/number.ts";
import { isTextType } from "../media-types.ts";

export type Dialect = "swagger" | "openapi";

const FILE_HINT = "A file in base64, or a data URL such as data:text/csv;name=a.csv,TEXT, with each % as %25.";

export function upgradedOperation(operation: JsonObject, dialect: Dialect): JsonObject {
  return upgraded({ paths: { "/": { post: operation } } }, dialect, ["paths", "/", "post"]);
}

export function upgradedSchema(schema: JsonObject, dialect: Dialect): JsonObject {
  const document = dialect === "swagger" ? { definitions: { schema } } : { components: { schemas: { schema } } };
  return upgraded(document, dialect, ["components", "schemas", "schema"]);
}

/** A document's `servers` and `components.securitySchemes`, from the fields that Swagger has for them. */
export function upgradedHead(head: JsonObject): JsonObject {
  return upgraded(head, "swagger", []);
}

/** The schema of an argument that holds a file. */
export function fileSchema({ description, contentMediaType = "application/octet-stream" }: JsonObject): JsonObject {
  const hinted = typeof description === "string" ? `${description}\n${FILE_HINT}` : FILE_HINT;
  return { type: "string", contentEncoding: "base64", contentMediaType, description: hinted };
}

export function isFileSchema({ contentEncoding, contentMediaType }: JsonObject): boolean {
  return contentEncoding !== undefined && contentMediaType !== undefined;
}

/** Documents of 3.1 are upgraded as 3.0 too, since many of them still write `nullable` and `format: binary`. */
function upgraded(document: JsonObject, dialect: Dialect, place: string[]): JsonObject {
  const three = dialect === "swagger" ? upgradeFromTwoToThree({ ...document, swagger: "2.0" }) : document;
  const piece = valueAt(upgradeFromThreeToThreeOne({ ...three, openapi: "3.0.4" }), place);
  return fromJson(unmarked(JSON.stringify(piece, (_, node: unknown) => (isObject(node) ? asArgument(node) : node))));
}

/** Arguments are JSON, so bytes come as base64. What the API itself takes as base64 is a string like any other. */
function asArgument(node: JsonObject): JsonObject {
  const { type, contentMediaType, contentEncoding } = node;
  if (Array.isArray(type) && type.some(Array.isArray)) return asArgument({ ...node, type: [...new Set(type.flat())] });
  if (typeof contentMediaType !== "string") return node;
  if (contentEncoding !== undefined) return { ...node, contentMediaType: undefined };
  return type !== undefined && isTextType(contentMediaType) ? node : fileSchema(node);
}
