import type { WaybillError } from "../../../protocol/errors.ts";
import { httpStatusOf, type RpcError, type RpcId, standardCode } from "../../../protocol/jsonrpc.ts";
import { json, refusalHeaders } from "../respond.ts";

export function toMcpError(error: WaybillError): RpcError {
  return { code: standardCode(error), message: error.message, data: { code: error.code } };
}

export function refuse(error: WaybillError, id: RpcId | null): Response {
  // What is not even a request gets 400 (Streamable HTTP, "Sending Messages").
  const status = id === null && httpStatusOf(error) === 200 ? 400 : httpStatusOf(error);
  return json({ jsonrpc: "2.0", id, error: toMcpError(error) }, status, refusalHeaders(error));
}
