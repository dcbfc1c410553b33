/** The OpenAPI document of our own HTTP API. It is loaded on demand. */

import * as z from "zod";
import { claimSchema } from "../../../protocol/inbox/wire.ts";
import { PRODUCT } from "../../../protocol/product.ts";
import { registrationBody } from "../../agents/registry/registration.ts";
import { jsonSchemaOf } from "../../config/json-schema.ts";
import { taskDetailSchema, taskListSchema } from "../admin/task-replies.ts";
import type { ApiBody, Operation, RouteGroup } from "../http/route.ts";
import { agentReply, driftReply, entryReply, escalationReply, problemReply, trailReply } from "./schemas.ts";

const SCHEMAS: Record<string, z.ZodType> = {
  Agent: agentReply,
  Claim: claimSchema,
  Drift: driftReply,
  Entry: entryReply,
  Escalation: escalationReply,
  Problem: problemReply,
  Registration: registrationBody,
  TaskDetail: taskDetailSchema,
  TaskList: taskListSchema,
  Trail: trailReply,
};

/** The server URL is relative, so that it works under any base path and behind any proxy. */
export function openApiDocument(groups: RouteGroup<never>[]) {
  const names = new Map(Object.entries(SCHEMAS).map(([name, schema]) => [schema, name]));
  const paths: Record<string, Record<string, unknown>> = {};
  for (const { name, routes } of groups) {
    for (const { method, path: pattern, doc } of routes) {
      if (!doc) continue;
      const path = doc.path ?? pattern.replace(/:(\w+)/g, "{$1}");
      const verb = method === "ALL" ? "post" : method.toLowerCase();
      paths[path] = { ...paths[path], [verb]: { tags: [name], ...renderOperation(path, doc, names) } };
    }
  }
  const refusal = { "application/problem+json": { schema: { $ref: "#/components/schemas/Problem" } } };
  return {
    openapi: "3.1.0",
    info: { title: "Waybill", version: PRODUCT.version, license: { name: "Apache-2.0", identifier: "Apache-2.0" } },
    servers: [{ url: "." }],
    // A gateway without callers asks for no login.
    security: [{ bearer: [] }, {}],
    tags: groups.map(({ name, description }) => ({ name, description })),
    paths,
    components: {
      schemas: Object.fromEntries([...names].map(([schema, name]) => [name, jsonSchemaOf(schema)])),
      responses: { Problem: { description: "A refusal, as in RFC 9457.", content: refusal } },
      securitySchemes: {
        bearer: { type: "http", scheme: "bearer", description: "A caller's key, or an OAuth token." },
      },
    },
  };
}

function renderOperation(path: string, operation: Operation, names: ReadonlyMap<z.ZodType, string>) {
  const { id, summary, description, spec, isPublic, query, headers, body, isBodyOptional, replies } = operation;
  const mediaOf = (body: ApiBody) => {
    if (typeof body === "string") return [body, {}];
    const name = names.get(body);
    return ["application/json", { schema: name ? { $ref: `#/components/schemas/${name}` } : jsonSchemaOf(body) }];
  };
  const contentOf = (bodies: ApiBody[]) => (bodies.length > 0 ? Object.fromEntries(bodies.map(mediaOf)) : undefined);
  const pathParams = z.object(Object.fromEntries(path.match(/(?<=\{)\w+/g)?.map((name) => [name, z.string()]) ?? []));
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
    parameters: Object.entries({ path: pathParams, query, header: headers }).flatMap(parametersOf),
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
