import { utf8 } from "../../../protocol/encoding.ts";
import { messageOf, WaybillError } from "../../../protocol/errors.ts";
import type { HttpRequest, HttpResponse } from "../../../src/io/http.ts";
import { decodedBody } from "../../../src/io/outbound/content-coding.ts";
import type { Fetcher } from "../runtime.ts";
import { isIpAddress, NEEDS_A_NAME } from "./addresses.ts";
import { createDecoder, DECODED_BY_RUNTIME } from "./decoder.ts";

/** What Cloudflare itself answers for an origin that refuses, has no route, fails TLS, or has no DNS. */
const NEVER_CONNECTED = [521, 523, 525, 526, 530];

/** A request whose body may still be arriving. */
export interface Outgoing extends Pick<HttpRequest, "url" | "method" | "headers" | "signal"> {
  body: { chunks: Iterable<Uint8Array> | AsyncIterable<Uint8Array>; length: number } | undefined;
}

/** The runtime hides DNS results, so `checkAddress` is left out. */
export function outgoing({ url, method, headers, signal, body }: HttpRequest): Outgoing {
  const bytes = body?.length ? (typeof body === "string" ? utf8(body) : body) : undefined;
  // Unlike an array, this iterator lets go of the bytes once they are sent.
  return { url, method, headers, signal, body: bytes && { chunks: [bytes].values(), length: bytes.length } };
}

/** Sends through `fetch`, a service binding or an object's stub. It throws `AGENT_UNREACHABLE` as the Http port does. */
export async function send(fetcher: Fetcher, { url, method, headers, body, signal }: Outgoing): Promise<Response> {
  const sending = body && watched(body);
  const response = await fetcher
    .fetch(url, { method, headers, body: sending?.body, signal, redirect: "manual" })
    .catch((error: unknown) => {
      if (signal.aborted) throw signal.reason;
      throw sending?.isTaken ? error : noConnection(messageOf(error).replace(/\.$/, ""));
    });
  const { status } = response;
  const isDirectAccess = status === 403 && response.headers.get("server") === "cloudflare" && isIpAddress(url);
  if (!isDirectAccess && !NEVER_CONNECTED.includes(status)) return response;
  response.body?.cancel().catch(() => {});
  throw noConnection(isDirectAccess ? NEEDS_A_NAME : `HTTP ${status}`);
}

export function httpResponse({ status, headers, body }: Pick<Response, "status" | "headers" | "body">): HttpResponse {
  const chunks = body ?? new Blob([]).stream();
  const coding = headers.get("content-encoding");
  return {
    status,
    header: (name) => headers.get(name) ?? undefined,
    setCookies: headers.has("set-cookie") ? headers.getSetCookie() : undefined,
    body: coding && !DECODED_BY_RUNTIME.includes(coding) ? decodedBody(chunks, coding, createDecoder) : chunks,
    discard: () => void body?.cancel().catch(() => {}),
  };
}

function noConnection(cause: string): WaybillError {
  return new WaybillError("AGENT_UNREACHABLE", `no connection (${cause})`);
}

/** The runtime's stream whose length is sent as `Content-Length`. */
declare const FixedLengthStream: new (length: number) => TransformStream<Uint8Array, Uint8Array>;

/** `fetch` never says whether a failed request was sent. One whose last byte it has not taken surely was not. */
function watched({ chunks, length }: NonNullable<Outgoing["body"]>): { body: ReadableStream; isTaken: boolean } {
  const { readable, writable } = new FixedLengthStream(length);
  const sending = { body: readable, isTaken: false };
  const writer = writable.getWriter();
  const write = async () => {
    let left = length;
    for await (const chunk of chunks) {
      left -= chunk.length;
      await writer.write(chunk.subarray(0, -1));
      await writer.write(chunk.subarray(-1));
      sending.isTaken = left === 0;
    }
    await writer.close();
  };
  write().catch((error: unknown) => writer.abort(error).catch(() => {}));
  return sending;
}
