/** The OpenAPI document of our own HTTP API. It is loaded on demand. */
import type * as z from "zod";
import { claimSchema } from "../../../protocol/inbox/wire.ts";
import { PRODUCT } from "../../../protocol/product.ts";
import { jsonSchemaOf } from "../../config/json-schema.ts";
import { taskDetailSchema, taskListSchema } from "../admin/task-replies.ts";
import { adminOperations, registration } from "./admin.ts";
import { render } from "./operation.ts";
import { agent, drift, entry, escalation, problem, trail } from "./replies.ts";
import { protocolOperations, serviceOperations } from "./standard.ts";
import { agentOperations, boardOperations, inboxOperations, recordOperations } from "./work.ts";

const TAGS = [
  { name: "Protocols", description: "A2A and MCP, as their specifications define them.", has: protocolOperations },
  { name: "Agents", description: "What a caller can reach.", has: agentOperations },
  { name: "Records", description: "What was handed over.", has: recordOperations },
  { name: "Board", description: "The blackboard: versioned values that agents share.", has: boardOperations },
  { name: "Inbox", description: "For the workers that pull an agent's tasks.", has: inboxOperations },
  { name: "Admin", description: "For a caller with `admin: true`.", has: adminOperations },
  { name: "Service", description: "Probes, metrics and descriptions.", has: serviceOperations },
];

const SCHEMAS: Record<string, z.ZodType> = {
  Agent: agent,
  Claim: claimSchema,
  Drift: drift,
  Entry: entry,
  Escalation: escalation,
  Problem: problem,
  Registration: registration,
  TaskDetail: taskDetailSchema,
  TaskList: taskListSchema,
  Trail: trail,
};

/** Its server is relative, so that it holds under any base path and behind any proxy. */
export function openApiDocument() {
  const names = new Map(Object.entries(SCHEMAS).map(([name, schema]) => [schema, name]));
  const paths: Record<string, Record<string, unknown>> = {};
  for (const { name, has } of TAGS) {
    for (const [address, operation] of Object.entries(has)) {
      const [method = "", path = ""] = address.split(" ");
      paths[path] = { ...paths[path], [method.toLowerCase()]: { tags: [name], ...render(path, operation, names) } };
    }
  }
  const refusal = { "application/problem+json": { schema: { $ref: "#/components/schemas/Problem" } } };
  return {
    openapi: "3.1.0",
    info: { title: "Waybill", version: PRODUCT.version, license: { name: "Apache-2.0", identifier: "Apache-2.0" } },
    servers: [{ url: "." }],
    // A gateway without callers asks for no login.
    security: [{ bearer: [] }, {}],
    tags: TAGS.map(({ name, description }) => ({ name, description })),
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
