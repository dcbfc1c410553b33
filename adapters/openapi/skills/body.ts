/** Chooses how an operation's body is sent, and gives the schema of the argument that holds it. */
import { isObject, type JsonObject } from "../../../protocol/json.ts";
import type { Inputs, Media } from "../document/document.ts";
import { inOrder, type Schemas } from "../document/schemas.ts";
import { fileSchema, isFileSchema } from "../document/upgrade.ts";
import { essenceOf, isConcrete, isJsonType, isTextType } from "../media-types.ts";
import { BODY, type Body, type Field } from "../operation.ts";
import { type Argument, described, styleAt } from "./parameters.ts";

const FORM = "application/x-www-form-urlencoded";
const MULTIPART = "multipart/form-data";
const BYTES = "application/octet-stream";
const FORMATS: Body["format"][] = ["json", "form", "multipart", "text", "file"];
/** Among types of JSON. Kubernetes gives its patches one schema, which a JSON Patch doesn't fit. */
const PLAINEST = ["application/merge-patch+json", "application/json"];
const STRUCTURE = ["type", "properties", "items", "allOf", "anyOf", "oneOf", "$ref"];

interface Choice {
  body: Body;
  schema: JsonObject;
}

export async function bodyOf(
  documented: Inputs["requestBody"],
  schemas: Schemas,
): Promise<{ body: Body; arg: Argument } | undefined> {
  const { content = {}, required = false, description } = documented ?? {};
  const choices = await inOrder(Object.entries(content), ([mediaType, media]) => choiceOf(mediaType, media, schemas));
  const rank = ({ body }: Choice) => FORMATS.indexOf(body.format) - PLAINEST.indexOf(essenceOf(body.mediaType)) / 10;
  const [best] = choices.flatMap((choice) => choice ?? []).sort((a, b) => rank(a) - rank(b));
  if (!best && choices.length > 0) throw new Error(`its body is ${Object.keys(content)[0]}, which we can't write`);
  if (!best || (!required && takesNothing(best.schema))) return undefined;
  return { body: best.body, arg: { name: BODY, schema: described(best.schema, description), isRequired: required } };
}

async function choiceOf(mediaType: string, media: Media, schemas: Schemas): Promise<Choice | undefined> {
  const schema = await schemas.opened(media.schema);
  const essence = essenceOf(mediaType);
  const concrete = (otherwise: string) => (isConcrete(mediaType) ? mediaType : otherwise);
  const isStructured = !isFileSchema(schema) && STRUCTURE.some((keyword) => keyword in schema);

  if (isJsonType(mediaType) || (/^(\*|application)\/\*$/.test(essence) && isStructured)) {
    return { body: { format: "json", mediaType: concrete("application/json") }, schema };
  }
  if (essence === FORM || essence === MULTIPART) {
    const fields = await fieldsOf(media, essence, schemas);
    const isForm = essence === FORM && !fields.some(({ isFile }) => isFile);
    const body = isForm
      ? ({ format: "form", mediaType: FORM } as const)
      : ({ format: "multipart", mediaType: MULTIPART } as const);
    return { body: { ...body, fields }, schema: isStructured ? schema : { ...schema, type: "object" } };
  }
  if (essence.startsWith("multipart/")) return undefined;
  if (!isTextType(mediaType)) {
    const body = { format: "file", mediaType: concrete(BYTES) } as const;
    return { body, schema: fileSchema({ contentMediaType: mediaType }) };
  }
  const isString = schema.type === "string" && !isFileSchema(schema);
  const text = isString ? schema : { type: "string", description: `The text, in ${essence}.` };
  return { body: { format: "text", mediaType: concrete("text/plain") }, schema: text };
}

async function fieldsOf({ schema, encoding = {} }: Media, essence: string, schemas: Schemas): Promise<Field[]> {
  const fields = new Map<string, Field>();
  for (const [name, { style, explode, allowReserved, contentType }] of Object.entries(encoding)) {
    const isStyled = style !== undefined || explode !== undefined || allowReserved !== undefined;
    const mediaType = contentType
      ?.split(",")
      .map((type) => type.trim())
      .find(isConcrete);
    fields.set(
      name,
      isStyled ? { name, style: styleAt("query", { name, style }), explode, allowReserved } : { name, mediaType },
    );
  }
  for (const { properties } of await schemas.branchesOf(schema)) {
    for (const [name, property] of Object.entries(isObject(properties) ? properties : {})) {
      const kinds = await schemas.branchesOf(property);
      const items = await inOrder(kinds, ({ items }) => schemas.branchesOf(items));
      const file = [...kinds, ...items.flat()].find(isFileSchema);
      const declared = fields.get(name)?.mediaType;
      const isBytes = essence === MULTIPART && declared !== undefined && !isTextType(declared);
      if (file || isBytes)
        fields.set(name, { name, isFile: true, mediaType: declared ?? String(file?.contentMediaType) });
    }
  }
  return [...fields.values()];
}

/** Stripe gives such a body to each operation that has none. */
function takesNothing({ additionalProperties, properties, ...rest }: JsonObject): boolean {
  const hasOthers = ["patternProperties", "allOf", "anyOf", "oneOf"].some((keyword) => keyword in rest);
  return additionalProperties === false && Object.keys(properties ?? {}).length === 0 && !hasOthers;
}
