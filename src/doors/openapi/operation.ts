/** One operation of the API, as we note it and as OpenAPI wants it. */
import * as z from "zod";
import { jsonSchemaOf } from "../../config/json-schema.ts";

/** A schema stands for JSON of that shape, and text for the media type of a body that has none of ours. */
type ApiBody = z.ZodType | string;

export interface Operation {
  id: string;
  summary: string;
  description?: string;
  /** Where another specification defines it. */
  spec?: string;
  /** It needs no login. */
  isOpen?: boolean;
  query?: z.ZodObject;
  headers?: z.ZodObject;
  body?: ApiBody[];
  isBodyOptional?: boolean;
  /** By status: what it means, then its bodies. */
  replies: Record<number, [string, ...ApiBody[]]>;
}

/** By method and path, as in `GET /trails/{task}`. */
export type Operations = Record<string, Operation>;

export function render(path: string, operation: Operation, names: ReadonlyMap<z.ZodType, string>) {
  const { id, summary, description, spec, isOpen, query, headers, body, isBodyOptional, replies } = operation;
  const mediaOf = (body: ApiBody) => {
    if (typeof body === "string") return [body, {}];
    const name = names.get(body);
    return ["application/json", { schema: name ? { $ref: `#/components/schemas/${name}` } : jsonSchemaOf(body) }];
  };
  const contentOf = (bodies: ApiBody[]) => (bodies.length > 0 ? Object.fromEntries(bodies.map(mediaOf)) : undefined);
  const steps = z.object(Object.fromEntries(path.match(/(?<=\{)\w+/g)?.map((name) => [name, z.string()]) ?? []));
  const responses = Object.entries(replies).map(([status, [description, ...bodies]]) => [
    status,
    { description, content: contentOf(bodies) },
  ]);
  return {
    operationId: id,
    summary,
    description,
    externalDocs: spec && { url: spec },
    security: isOpen ? [] : undefined,
    parameters: Object.entries({ path: steps, query, header: headers }).flatMap(parametersOf),
    requestBody: body && { required: !isBodyOptional, content: contentOf(body) },
    responses: {
      ...Object.fromEntries(responses),
      default: spec ? { description: "As its specification says." } : { $ref: "#/components/responses/Problem" },
    },
  };
}

function parametersOf([place, fields]: [string, z.ZodObject | undefined]) {
  const { properties = {}, required = [] } = fields ? jsonSchemaOf(fields) : {};
  return Object.entries(properties).map(([name, schema]) => ({
    name,
    in: place,
    description: fields?.shape[name]?.description,
    required: required.includes(name),
    schema,
  }));
}
