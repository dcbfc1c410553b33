/** The port for outgoing HTTP. It follows no redirect and adds no header. */
export type Http = (request: HttpRequest) => Promise<HttpResponse>;

export interface HttpRequest {
  url: URL;
  method: "GET" | "POST" | "DELETE";
  /** Under lower-case names. */
  headers: Record<string, string>;
  body?: string;
  signal: AbortSignal;
}

/** An `Http` that fails before a byte was sent throws `AGENT_UNREACHABLE`. Any other error leaves that open. */
export interface HttpResponse {
  status: number;
  header(name: string): string | undefined;
  /** Read it to its end, leave the loop early, or call `discard`. */
  body: AsyncIterable<Uint8Array>;
  discard(): void;
}
