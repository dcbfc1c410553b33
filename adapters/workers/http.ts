import { utf8 } from "../../protocol/encoding.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import type { Http } from "../../src/io/http.ts";
import type { Fetcher } from "./runtime.ts";

/** What Cloudflare itself answers for an origin that refuses, has no route, fails TLS, or has no DNS. */
const NEVER_CONNECTED = [521, 523, 525, 526, 530];

/** The Http port on `fetch` or a service binding. The runtime hides DNS results, so `checkAddress` is not used. */
export function httpOver(fetcher: Fetcher): Http {
  return async ({ url, method, headers, body, signal }) => {
    const sending = body ? watched(utf8(body)) : undefined;
    const response = await fetcher
      .fetch(url, { method, headers, body: sending?.body, signal, redirect: "manual" })
      .catch((error: unknown) => {
        if (signal.aborted) throw signal.reason;
        throw sending?.isTaken
          ? error
          : new WaybillError("AGENT_UNREACHABLE", `no connection (${messageOf(error).replace(/\.$/, "")})`);
      });
    const discard = () => void response.body?.cancel().catch(() => {});
    if (NEVER_CONNECTED.includes(response.status)) {
      discard();
      throw new WaybillError("AGENT_UNREACHABLE", `no connection (HTTP ${response.status})`);
    }
    return {
      status: response.status,
      header: (name) => response.headers.get(name) ?? undefined,
      body: response.body ?? new Blob([]).stream(),
      discard,
    };
  };
}

/** The runtime's stream whose length is sent as `Content-Length`. */
declare const FixedLengthStream: new (length: number) => TransformStream<Uint8Array, Uint8Array>;

/** `fetch` never says whether a failed request was sent. One whose last byte it has not taken surely was not. */
function watched(bytes: Uint8Array): { body: ReadableStream<Uint8Array>; isTaken: boolean } {
  const { readable, writable } = new FixedLengthStream(bytes.length);
  const sending = { body: readable, isTaken: false };
  const writer = writable.getWriter();
  const write = async () => {
    await writer.write(bytes.subarray(0, -1));
    await writer.write(bytes.subarray(-1));
    sending.isTaken = true;
    await writer.close();
  };
  write().catch(() => {});
  return sending;
}
