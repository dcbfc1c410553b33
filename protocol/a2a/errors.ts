import type { ErrorCode, WaybillError } from "../errors.ts";
import { type RpcError, standardCode } from "../jsonrpc.ts";

/** A2A's own errors (§5.4), by their `ErrorInfo` reason. */
const A2A_CODES = {
  TASK_NOT_FOUND: -32001,
  TASK_NOT_CANCELABLE: -32002,
  PUSH_NOTIFICATION_NOT_SUPPORTED: -32003,
  UNSUPPORTED_OPERATION: -32004,
  CONTENT_TYPE_NOT_SUPPORTED: -32005,
  INVALID_AGENT_RESPONSE: -32006,
  EXTENDED_AGENT_CARD_NOT_CONFIGURED: -32007,
  EXTENSION_SUPPORT_REQUIRED: -32008,
  VERSION_NOT_SUPPORTED: -32009,
} as const;

const BY_OUR_CODE: Partial<Record<ErrorCode | keyof typeof A2A_CODES, number>> = A2A_CODES;

export function toA2aError(error: WaybillError): RpcError {
  const code = BY_OUR_CODE[error.code];
  const info = {
    "@type": "type.googleapis.com/google.rpc.ErrorInfo",
    reason: error.code,
    domain: code === undefined ? "waybill" : "a2a-protocol.org",
  };
  return { code: code ?? standardCode(error), message: error.message, data: [info] };
}

/** The name of an agent's numeric error, if A2A gives it one. */
export function reasonOf({ code }: RpcError): string | undefined {
  return Object.entries(A2A_CODES).find(([, known]) => known === code)?.[0];
}
