import { WaybillError } from "../../../protocol/errors.ts";
import { parseJson } from "../../../protocol/json.ts";
import type { RequestContext } from "./request-context.ts";

/** A request's body as JSON, within the limits. With `ifEmpty`, it may have none. */
export async function readJson({ c, core }: RequestContext, { ifEmpty }: { ifEmpty?: object } = {}): Promise<unknown> {
  const { req } = c;
  const { requestBytes, jsonDepth } = core.settings().config.limits;
  if (!ifEmpty) assertJson(req);
  const allow = (size: number) => {
    if (size > requestBytes) throw tooLarge(requestBytes);
    core.throttle.load.hold(c, size);
  };
  const declared = req.header("content-length");
  allow(Number(declared) || 0);
  // The platform holds a body to its declared length, and reads it far quicker than a Web stream does.
  const text = declared === undefined ? await readCounting(req.raw, allow) : await req.text();
  if (ifEmpty && text === "") return ifEmpty;
  // A body that may be missing needs a type only once it is there.
  if (ifEmpty) assertJson(req);
  return parseJson(text, jsonDepth);
}

function assertJson(req: RequestContext["c"]["req"]): void {
  if (!/^application\/([\w.-]+\+)?json\s*(;|$)/i.test(req.header("content-type") ?? "")) {
    throw new WaybillError("UNSUPPORTED_MEDIA_TYPE", "The body must be JSON. Send Content-Type: application/json.");
  }
}

async function readCounting({ body }: Request, allow: (size: number) => void): Promise<string> {
  const decoder = new TextDecoder();
  let text = "";
  let size = 0;
  // Canceling the stream would close the connection before the refusal is sent.
  for await (const chunk of body?.values({ preventCancel: true }) ?? []) {
    size += chunk.length;
    allow(size);
    text += decoder.decode(chunk, { stream: true });
  }
  return text;
}

function tooLarge(limit: number): WaybillError {
  return new WaybillError("REQUEST_TOO_LARGE", `The request is over ${limit} bytes (limits.requestBytes).`);
}
