import type { JsonLimits } from "../../protocol/json-text/outline.ts";
import type { Hold } from "./memory/hold.ts";

/** The port for outgoing HTTP. It follows no redirect and adds no header. */
export type Http = (request: HttpRequest) => Promise<HttpResponse>;

export interface HttpRequest {
  url: URL;
  method: "GET" | "HEAD" | "OPTIONS" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** The names are in lower case. */
  headers: Record<string, string>;
  body?: string | Uint8Array;
  signal: AbortSignal;
  /** Throws for an IP address that must not be reached. A platform that resolves names calls it before it connects. */
  checkAddress?(address: string): void;
  /** Has the body, a JSON-RPC request of A2A, sent over gRPC. Only for a platform that speaks it. */
  grpc?: GrpcCall;
}

/** The host is always that of the request's URL, and TLS is used if either says so. */
export interface GrpcCall {
  port: number;
  isSecure: boolean;
  agent: string;
  limits: JsonLimits & { replyBytes: number; stall: number };
  /** Counts a reply while it is still protobuf. */
  hold: Hold;
}

/** An `Http` that fails before a byte was sent throws `AGENT_UNREACHABLE`. Any other error leaves that open. */
export interface HttpResponse {
  status: number;
  header(name: string): string | undefined;
  /** Each `Set-Cookie` header, since those can't be joined as others are. */
  setCookies?: readonly string[];
  /** It is no longer compressed. Read it to its end, leave the loop early, or call `discard`. */
  body: AsyncIterable<Uint8Array>;
  discard(): void;
}

/** `Retry-After` is seconds or a date (RFC 9110, 10.2.3). OpenAI and Azure add a finer one. */
export function secondsToWait(response: HttpResponse): number | undefined {
  const after = response.header("retry-after") ?? "";
  const waits = [
    Number(response.header("retry-after-ms") || Number.NaN) / 1000,
    Number(after || Number.NaN),
    (Date.parse(after) - Date.now()) / 1000,
  ];
  const seconds = waits.find(Number.isFinite);
  return seconds === undefined ? undefined : Math.max(0, seconds);
}
