import type * as z from "zod";
import type { A2aVersion } from "../../../protocol/a2a/versions.ts";
import type { WaybillError } from "../../../protocol/errors.ts";
import { check, isObject, type JsonObject } from "../../../protocol/json.ts";
import { EXTENSION_URI } from "../../../protocol/metadata.ts";
import { eventStream } from "../http/event-stream.ts";
import { publicError, type RequestContext } from "../http/request-context.ts";
import { json } from "../http/respond.ts";
import { Feed } from "./feed.ts";

/** One request for an operation, whatever binding it came by. */
export interface OperationCall {
  request: RequestContext;
  version: A2aVersion;
  params: JsonObject;
}

/** It gives a result, or a `Feed` of them. */
export type A2aOperation = (call: OperationCall) => Promise<unknown>;

/** How a binding wraps what an operation gives. */
export interface Envelope {
  contentType: string;
  result(value: unknown): unknown;
  error(error: WaybillError): unknown;
}

export function paramsOf<T>({ params }: OperationCall, schema: z.ZodType<T>): T {
  return check(schema, params, "INVALID_PARAMS", "params");
}

/** Runs an operation. It throws a refusal before any header is sent; a stream that breaks later ends with its error. */
export async function perform(operation: A2aOperation, call: OperationCall, envelope: Envelope): Promise<Response> {
  const { request } = call;
  const result = await operation(call);
  const headers = activatedExtensions(request);
  if (!(result instanceof Feed)) {
    return json(envelope.result(result), 200, { "content-type": envelope.contentType, ...headers });
  }
  const events = async function* () {
    try {
      for await (const event of result) yield envelope.result(event);
    } catch (error) {
      yield envelope.error(publicError(request, error));
    }
  };
  const { keepAlive } = request.core.settings().config.limits;
  return eventStream(events(), { keepAlive, signal: request.c.req.raw.signal, headers, typeOf, onLeave: result.close });
}

/** The official SDKs know an error in a stream by its SSE type. */
function typeOf(event: unknown): string | undefined {
  return isObject(event) && "error" in event ? "error" : undefined;
}

/** Of the extensions that a caller asks for, we have one. It is echoed under the header that named it. */
function activatedExtensions({ c: { req } }: RequestContext): Record<string, string> {
  const namesOurs = (header: string) =>
    req
      .header(header)
      ?.split(",")
      .some((uri) => uri.trim() === EXTENSION_URI);
  return Object.fromEntries(
    ["a2a-extensions", "x-a2a-extensions"].filter(namesOurs).map((name) => [name, EXTENSION_URI]),
  );
}
