import { WaybillError } from "../../../protocol/errors.ts";
import type { JsonObject } from "../../../protocol/json.ts";
import { httpStatusOf, type RpcError, type RpcId, standardCode } from "../../../protocol/jsonrpc.ts";
import { MODERN_ERROR } from "../../../protocol/mcp/versions.ts";
import { json, refusalHeaders } from "../http/respond.ts";

export type RpcOutcome = { result: JsonObject } | { error: RpcError };

export function toMcpError(error: WaybillError): RpcError {
  return { code: standardCode(error), message: error.message, data: { code: error.code } };
}

export function missingCapability(message: string, requiredCapabilities: JsonObject): { error: RpcError } {
  return { error: { code: MODERN_ERROR.missingCapability, message, data: { requiredCapabilities } } };
}

export function refuse(error: WaybillError, id: RpcId | null): Response {
  // A body that is not a JSON-RPC request gets 400 (Streamable HTTP, "Sending Messages").
  const status = id === null && httpStatusOf(error) === 200 ? 400 : httpStatusOf(error);
  return json({ jsonrpc: "2.0", id, error: toMcpError(error) }, status, refusalHeaders(error));
}

/** An outcome as a JSON response. The errors that only the modern era has get status 400. */
export function respond(id: RpcId, outcome: RpcOutcome | WaybillError): Response {
  if (outcome instanceof WaybillError) return refuse(outcome, id);
  return json({ jsonrpc: "2.0", id, ...outcome }, "error" in outcome ? 400 : 200);
}

/** The reply to a notification or a response. */
export function accepted(): Response {
  return new Response(null, { status: 202 });
}
