/** The OpenAPI document of our own HTTP API. It is loaded on demand. */

import type * as z from "zod";
import { claimSchema } from "../../../protocol/inbox/wire.ts";
import { PRODUCT } from "../../../protocol/product.ts";
import { registrationBody } from "../../agents/registry/registration.ts";
import { jsonSchemaOf } from "../../config/json-schema.ts";
import { taskDetailSchema, taskListSchema } from "../admin/task-replies.ts";
import type { RouteGroup } from "../http/route.ts";
import { render } from "./operation.ts";
import { agentReply, driftReply, entryReply, escalationReply, problemReply, trailReply } from "./replies.ts";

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

/** Its server is relative, so that it holds under any base path and behind any proxy. */
export function openApiDocument(groups: RouteGroup<never>[]) {
  const names = new Map(Object.entries(SCHEMAS).map(([name, schema]) => [schema, name]));
  const paths: Record<string, Record<string, unknown>> = {};
  for (const { name, routes } of groups) {
    for (const { method, path: pattern, doc } of routes) {
      if (!doc) continue;
      const path = doc.path ?? pattern.replace(/:(\w+)/g, "{$1}");
      const verb = method === "ALL" ? "post" : method.toLowerCase();
      paths[path] = { ...paths[path], [verb]: { tags: [name], ...render(path, doc, names) } };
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
