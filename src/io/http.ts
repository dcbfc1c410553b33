/** The port for outgoing HTTP. It follows no redirect and adds no header. */
export type Http = (request: HttpRequest) => Promise<HttpResponse>;

export interface HttpRequest {
  url: URL;
  method: "GET" | "POST" | "DELETE";
  /** Under lower-case names. */
  headers: Record<string, string>;
  body?: string;
  signal: AbortSignal;
  /** Throws for an IP address that must not be reached. A platform that resolves names calls it before it connects. */
  checkAddress?(address: string): void;
}

/** An `Http` that fails before a byte was sent throws `AGENT_UNREACHABLE`. Any other error leaves that open. */
export interface HttpResponse {
  status: number;
  header(name: string): string | undefined;
  /** Read it to its end, leave the loop early, or call `discard`. */
  body: AsyncIterable<Uint8Array>;
  discard(): void;
}

/** The text of a small body. One over the limit is an error. */
export async function readText({ body }: HttpResponse, limit: number): Promise<string> {
  const decoder = new TextDecoder();
  let text = "";
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > limit) throw new Error(`the reply is over ${limit} bytes`);
    text += decoder.decode(chunk, { stream: true });
  }
  return text;
}
