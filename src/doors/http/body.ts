import { fromUtf8 } from "../../../protocol/encoding.ts";
import { WaybillError } from "../../../protocol/errors.ts";
import { parseJson } from "../../../protocol/json.ts";
import { readBody } from "../../io/body.ts";
import type { RequestContext } from "./request-context.ts";

/** A request's body as JSON, within the limits. With `ifEmpty`, it may have none. */
export async function readJson(
  { c, services }: RequestContext,
  { ifEmpty }: { ifEmpty?: object } = {},
): Promise<unknown> {
  const { req } = c;
  const { requestBytes, jsonDepth } = services.settings().config.limits;
  if (!ifEmpty) assertJson(req);
  const allow = (size: number) => {
    if (size > requestBytes) throw tooLarge(requestBytes);
    services.overload.holdBody(c, size);
  };
  const declared = req.header("content-length");
  allow(Number(declared) || 0);
  // The platform holds a body to its declared length, and reads it far quicker than a Web stream does.
  const text = declared === undefined ? fromUtf8(await readRequestBody(req.raw, allow)) : await req.text();
  if (ifEmpty && text === "") return ifEmpty;
  // A body that may be missing needs a type only once it is there.
  if (ifEmpty) assertJson(req);
  return parseJson(text, jsonDepth);
}

export function readRequestBody({ body }: Request, onSize: (size: number) => void): Promise<Uint8Array> {
  // Canceling the stream would close the connection before the refusal is sent.
  return readBody(body?.values({ preventCancel: true }) ?? [], onSize);
}

export function isJsonType(type: string): boolean {
  return /^application\/([\w.-]+\+)?json\s*(;|$)/i.test(type);
}

function assertJson(req: RequestContext["c"]["req"]): void {
  if (!isJsonType(req.header("content-type") ?? "")) {
    throw new WaybillError("UNSUPPORTED_MEDIA_TYPE", "The body must be JSON. Send Content-Type: application/json.");
  }
}

function tooLarge(limit: number): WaybillError {
  return new WaybillError("REQUEST_TOO_LARGE", `The request is over ${limit} bytes (limits.requestBytes).`);
}
