import type * as z from "zod";
import type { A2aVersion } from "../../../protocol/a2a/versions.ts";
import type { WaybillError } from "../../../protocol/errors.ts";
import { check, isObject, type JsonObject } from "../../../protocol/json.ts";
import type { Resolution } from "../../auth/address-guard.ts";
import type { Submission } from "../../dispatch/intake.ts";
import type { Tasks } from "../../dispatch/tasks.ts";
import type { Hold } from "../../io/memory/hold.ts";
import type { Vault } from "../../io/vault.ts";
import type { TaskStore } from "../../tasks/store.ts";
import type { CardServices } from "../cards.ts";
import { eventStream } from "../http/event-stream.ts";
import { agentOf, publicError, type RequestContext, senderOf } from "../http/request-context.ts";
import { content, json } from "../http/respond.ts";
import { Serialized } from "../http/serialized.ts";
import { activatedExtensions } from "./extension-header.ts";
import { Feed } from "./feed.ts";

export interface A2aServices extends CardServices {
  tasks: Tasks;
  store: TaskStore;
  vault: Vault;
  platform: Resolution & CardServices["platform"];
}

export type A2aRequest = RequestContext<A2aServices>;

/** One call of an operation, independent of the binding (JSON-RPC, REST or gRPC) that carried it. */
export interface OperationCall extends Pick<Submission, "caller" | "base" | "trace" | "agent"> {
  services: A2aRequest["services"];
  hold: Hold;
  version: A2aVersion;
  params: JsonObject;
  request: RequestContext;
}

/** Returns a result, or a `Feed` of results. */
export type A2aOperation = (call: OperationCall) => Promise<unknown>;

/** How a binding wraps an operation's results and errors. */
export interface Envelope {
  contentType: string;
  result(value: unknown): unknown;
  error(error: WaybillError): unknown;
}

export function callOf(request: A2aRequest, version: A2aVersion, params: JsonObject): OperationCall {
  const { services } = request;
  return {
    ...senderOf(request),
    agent: agentOf(request),
    services,
    version,
    params,
    request,
  };
}

export function paramsOf<T>({ params }: OperationCall, schema: z.ZodType<T>): T {
  return check(schema, params, "INVALID_PARAMS", "params");
}

/** Builds the HTTP response for a result. A stream that fails after its headers are sent ends with an error event. */
export function respondWith(request: RequestContext, result: unknown, envelope: Envelope): Response {
  const headers = activatedExtensions(request);
  if (result instanceof Serialized) {
    return content(result.within(envelope.result), { "content-type": envelope.contentType, ...headers });
  }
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
  const { keepAlive } = request.services.settings().config.limits;
  return eventStream(events(), { keepAlive, headers, typeOf, onLeave: result.close });
}

/** The official SDKs recognize an error in a stream by its SSE type. */
function typeOf(event: unknown): string | undefined {
  return isObject(event) && "error" in event ? "error" : undefined;
}
