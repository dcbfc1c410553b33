import type { WaybillError } from "../../../protocol/errors.ts";

export const NO_STORE = { "cache-control": "no-store" };

/** With `Content-Disposition: attachment`, these keep a browser from rendering or running someone else's content. */
export const INERT = {
  "x-content-type-options": "nosniff",
  "content-security-policy": "default-src 'none'; sandbox",
  ...NO_STORE,
};

export function json(body: unknown, status = 200, headers?: Record<string, string>): Response {
  return new Response(JSON.stringify(body), { status, headers: { "content-type": "application/json", ...headers } });
}

/** The headers that HTTP requires with an error, whatever its body. */
export function refusalHeaders({ code, retryAfter, reason }: WaybillError): Record<string, string> {
  return {
    ...(retryAfter !== undefined && { "retry-after": String(Math.ceil(retryAfter)) }),
    ...(code === "UNAUTHENTICATED" && { "www-authenticate": reason ?? 'Bearer realm="waybill"' }),
    ...(code === "INSUFFICIENT_SCOPE" && reason && { "www-authenticate": reason }),
    ...(code === "METHOD_NOT_ALLOWED" && reason && { allow: reason }),
  };
}

/** An error response for our own routes: an RFC 9457 problem with a `code`. */
export function problem(error: WaybillError): Response {
  const { code, status, message: detail } = error;
  const title = code.charAt(0) + code.slice(1).toLowerCase().replaceAll("_", " ");
  const headers = { "content-type": "application/problem+json", ...refusalHeaders(error) };
  return json({ type: `urn:waybill:error:${code}`, title, status, detail, code }, status, headers);
}
