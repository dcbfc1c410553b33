/** The addresses that another specification defines, and those for a platform. */
import * as z from "zod";
import { CARD_PATH } from "../../../protocol/a2a/card.ts";
import { jsonObject } from "../../../protocol/json.ts";
import { METADATA_PATH } from "../../auth/callers/resource.ts";
import type { Operation, Operations } from "./operation.ts";
import { probe } from "./replies.ts";

const A2A = "https://a2a-protocol.org/latest/specification/";
const MCP = "https://modelcontextprotocol.io/specification/";
const JSON_TYPE = "application/json";

function doorsAt(base: string, owner: "Gateway" | "Agent"): Operations {
  const rpc = (id: string, protocol: string, spec: string): Operation => ({
    id: id + owner,
    summary: `${protocol}, for ${base ? "one agent" : "all agents"}`,
    spec,
    body: [JSON_TYPE],
    replies: { 200: ["A JSON-RPC response, or a stream of them.", JSON_TYPE, "text/event-stream"] },
  });
  return {
    [`POST ${base}/mcp`]: rpc("mcp", "MCP over Streamable HTTP", MCP),
    [`POST ${base}/a2a`]: {
      ...rpc("a2a", "A2A over JSON-RPC", A2A),
      description: "The paths of the HTTP+JSON binding, such as `message:send`, lie below this one.",
    },
    [`GET ${base}${CARD_PATH}`]: { ...page(`cardOf${owner}`, `The ${owner.toLowerCase()}'s signed card`), spec: A2A },
  };
}

function page(id: string, summary: string, body: z.ZodType | string = JSON_TYPE): Operation {
  return { id, summary, isOpen: true, replies: { 200: [`${summary}.`, body] } };
}

export const protocolOperations: Operations = {
  ...doorsAt("", "Gateway"),
  ...doorsAt("/agents/{agent}", "Agent"),
  "GET /.well-known/jwks.json": page("getKeys", "The public keys", z.object({ keys: z.array(jsonObject) })),
  [`GET ${METADATA_PATH}`]: {
    ...page("getResourceMetadata", "Where to get an OAuth token"),
    spec: "https://www.rfc-editor.org/rfc/rfc9728",
  },
};

export const serviceOperations: Operations = {
  "GET /healthz": page("checkHealth", "Whether the process answers", probe),
  "GET /readyz": {
    ...page("checkReadiness", "Whether it takes work"),
    replies: { 200: ["It does.", probe], 503: ["It is starting or draining, or its store is down.", probe] },
  },
  "GET /metrics": {
    ...page("getMetrics", "Metrics in Prometheus's text format, for an admin", "text/plain"),
    isOpen: false,
  },
  "GET /openapi.json": page("getOpenApi", "This document"),
  "GET /waybill.schema.json": page("getConfigSchema", "The configuration's JSON Schema"),
};
