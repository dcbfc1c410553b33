/** What rides under `MCP_KEY` between the MCP door and the MCP adapter. Anyone may have written it, so it is checked. */

import * as z from "zod";
import { type JsonObject, jsonObject, spare } from "../json.ts";
import { mcpMetadata } from "../metadata.ts";
import { inputRequestsSchema } from "./forms.ts";

export const LOG_LEVELS = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"] as const;

export type McpLogLevel = (typeof LOG_LEVELS)[number];

const callRider = z.object({
  /** An MCP caller's `elicitation`, `sampling` and `roots`. Missing for an A2A caller, who can be asked in words. */
  capabilities: spare(jsonObject),
  /** The least level of log message that the caller wants. */
  logLevel: spare(z.enum(LOG_LEVELS)),
  /** On an answer: the client's results, under the keys of the question's `inputRequests`. */
  inputResponses: spare(z.record(z.string(), jsonObject)),
});

const statusRider = z.object({
  progress: spare(z.object({ progress: z.number(), total: z.number().optional() })),
  log: spare(z.looseObject({ level: z.enum(LOG_LEVELS), logger: z.string().optional(), data: z.unknown() })),
  /** On a question: what the server asks, in the modern era's form whichever it speaks. */
  inputRequests: spare(inputRequestsSchema),
});

/** In the metadata of a caller's message. */
export type CallMetadata = z.infer<typeof callRider>;
/** In the metadata of a status message. */
export type StatusMetadata = z.infer<typeof statusRider>;

export function readCallMetadata(metadata: JsonObject | undefined): CallMetadata {
  const mcpFields = mcpMetadata(metadata);
  return mcpFields ? callRider.parse(mcpFields) : {};
}

export function readStatusMetadata(metadata: JsonObject | undefined): StatusMetadata {
  const mcpFields = mcpMetadata(metadata);
  return mcpFields ? statusRider.parse(mcpFields) : {};
}
