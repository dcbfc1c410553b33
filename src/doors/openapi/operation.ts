/** One operation of the API, as OpenAPI wants it. */

import * as z from "zod";
import { jsonSchemaOf } from "../../config/json-schema.ts";
import type { ApiBody, Operation } from "../http/route.ts";

export function render(path: string, operation: Operation, names: ReadonlyMap<z.ZodType, string>) {
  const { id, summary, description, spec, isPublic, query, headers, body, isBodyOptional, replies } = operation;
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
    security: isPublic ? [] : undefined,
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
