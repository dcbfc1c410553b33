import { isObject, type JsonObject, pick } from "./json.ts";

/** Our keys in A2A `metadata` and MCP `_meta`. */
export const KEY = {
  handle: "waybill/handle",
  receipt: "waybill/receipt",
  skill: "waybill/skill",
  context: "waybill/context",
  priority: "waybill/priority",
  task: "waybill/task",
  preview: "waybill/preview",
  page: "waybill/page",
  route: "waybill/route",
  stripped: "waybill/stripped",
  error: "waybill/error",
  source: "waybill/source",
  handoff: "waybill/handoff",
  via: "waybill/via",
  cache: "waybill/cache",
  connect: "waybill/connect",
  approval: "waybill/approval",
  seen: "waybill/seen",
} as const;

/** The A2A extension under which a card carries its skills' schemas. */
export const EXTENSION_URI = "urn:waybill:handoff:v1";

/** The metadata key that carries MCP-only fields through the A2A model. */
export const MCP_KEY = "urn:waybill:mcp";

/** Drops our keys from metadata, since nobody else may write them. `kept` is one that another gateway passes on. */
export function withoutOurKeys(metadata: JsonObject | undefined, kept?: string): JsonObject | undefined {
  return pick(metadata, (key) => !key.startsWith("waybill/") || key === kept);
}

/** The metadata under `MCP_KEY`. A caller or an agent may have written it, so its fields still need validating. */
export function mcpMetadata(metadata: JsonObject | undefined): JsonObject | undefined {
  const mcpFields = metadata?.[MCP_KEY];
  return isObject(mcpFields) ? mcpFields : undefined;
}
