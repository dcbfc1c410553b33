import { USER_AGENT } from "../../../protocol/product.ts";
import { timeLimit } from "../../../protocol/timers.ts";
import { atMost, readBody } from "../body.ts";
import type { Http } from "../http.ts";
import { sendToServer } from "./redirects.ts";

const TIMEOUT_MS = 10_000;
const MAX_BYTES = 2 ** 20;
/** The port has no list of a response's headers. These are the ones that OAuth and JOSE libraries read. */
const PASSED_HEADERS = ["content-type", "www-authenticate", "cache-control", "retry-after"];
const BODILESS = [204, 205, 304];

export interface FetchOptions {
  method?: string;
  headers?: Record<string, string> | Headers;
  body?: string | URLSearchParams;
  signal?: AbortSignal | null;
}

export type Fetch = (url: string | URL, options?: FetchOptions) => Promise<Response>;

/**
 * An `Http` in the shape of `fetch`, for small documents such as keys and metadata. It follows no redirect to
 * another server, and bounds the reply's size and time.
 *
 * @example oauth.discoveryRequest(issuer, { [oauth.customFetch]: fetchOver(http) })
 */
export function fetchOver(http: Http): Fetch {
  return async (url, { method, headers, body, signal } = {}) => {
    const response = await sendToServer(http, {
      url: new URL(url),
      method: method === "POST" ? "POST" : "GET",
      headers: { ...Object.fromEntries(new Headers(headers)), "user-agent": USER_AGENT },
      body: body?.toString(),
      signal: timeLimit(TIMEOUT_MS, signal ?? undefined),
    });
    const bytes = await readBody(response.body, atMost(MAX_BYTES));
    const passed = new Headers();
    for (const name of PASSED_HEADERS) {
      const value = response.header(name);
      if (value !== undefined) passed.set(name, value);
    }
    const { status } = response;
    return new Response(BODILESS.includes(status) ? null : (bytes as Uint8Array<ArrayBuffer>), {
      status,
      headers: passed,
    });
  };
}
