import type { HonoRequest } from "hono";
import { isObject, type JsonObject, valueAt } from "../../../protocol/json.ts";
import { decodeHeaderValue } from "../../../protocol/mcp/headers.ts";
import { ENVELOPE, LEGACY_VERSIONS, MODERN_VERSION } from "../../../protocol/mcp/versions.ts";

export type Era = "modern" | "legacy";

/** The era of a `tools/call` whose envelope and headers are in order. The SDK words the refusal of any other. */
export function eraOfCall(req: HonoRequest, params: JsonObject): Era | undefined {
  const header = req.header("mcp-protocol-version");
  const claimed = valueAt(params, ["_meta", ENVELOPE.version]);
  if (claimed === undefined) {
    return header === undefined || LEGACY_VERSIONS.some((version) => version === header) ? "legacy" : undefined;
  }
  const name = req.header("mcp-name");
  const inOrder =
    claimed === MODERN_VERSION &&
    header === MODERN_VERSION &&
    isObject(valueAt(params, ["_meta", ENVELOPE.capabilities])) &&
    req.header("mcp-method") === "tools/call" &&
    (typeof params.name !== "string" || (name !== undefined && decodeHeaderValue(name) === params.name));
  return inOrder ? "modern" : undefined;
}
