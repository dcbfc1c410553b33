import type { Context } from "hono";
import { routePath } from "hono/route";
import { toRestError } from "../../../protocol/a2a/errors.ts";
import { parseVersion } from "../../../protocol/a2a/versions.ts";
import { WaybillError } from "../../../protocol/errors.ts";
import { check, isObject, type JsonObject, jsonObject } from "../../../protocol/json.ts";
import { askedVersion } from "../cards.ts";
import { readJson } from "../http/body.ts";
import { agentOf, callerOf, methodNotAllowed } from "../http/request-context.ts";
import { json, refusalHeaders } from "../http/respond.ts";
import { type A2aRequest, callOf, respondWith } from "./call.ts";
import { answerRpc } from "./json-rpc.ts";
import { OPERATIONS } from "./operations.ts";
import { subscribeByTicket, TICKETED_METHODS } from "./ticketed.ts";

type OperationName = keyof typeof OPERATIONS;

/** Each resource's operations by HTTP method (§11.3). The prose subscribes by POST, and the proto by GET. */
const RESOURCES: Record<string, Record<string, OperationName>> = {
  "/message:send": { POST: "SendMessage" },
  "/message:stream": { POST: "SendStreamingMessage" },
  "/tasks": { GET: "ListTasks" },
  "/tasks/{id}:cancel": { POST: "CancelTask" },
  "/tasks/{id}:subscribe": { GET: "SubscribeToTask", POST: "SubscribeToTask" },
  "/tasks/{id}": { GET: "GetTask" },
  "/tasks/{taskId}/pushNotificationConfigs": {
    GET: "ListTaskPushNotificationConfigs",
    POST: "CreateTaskPushNotificationConfig",
  },
  "/tasks/{taskId}/pushNotificationConfigs/{id}": {
    GET: "GetTaskPushNotificationConfig",
    DELETE: "DeleteTaskPushNotificationConfig",
  },
  "/extendedAgentCard": { GET: "GetExtendedAgentCard" },
};

/** Other operations take everything from their URL, and clients send them with or without a body. */
const WITH_BODY: OperationName[] = ["SendMessage", "SendStreamingMessage", "CreateTaskPushNotificationConfig"];

/** Any path may begin with a tenant, which we ignore. The patterns without a tenant are tried first. */
const ROUTES = ["", "/[^/]+"].flatMap((tenant) =>
  Object.entries(RESOURCES).map(([template, methods]) => ({
    pattern: new RegExp(`^${tenant}${template.replace(/\{(\w+)\}/g, "(?<$1>[^/]+)")}/?$`),
    methods,
  })),
);

/** A2A 1.0 over HTTP+JSON, on a route that ends in `/*`. */
export async function serveRest(request: A2aRequest): Promise<Response> {
  const { c } = request;
  const isTicketed = c.req.query("ticket") !== undefined && c.req.path.endsWith(":subscribe");
  if (!isTicketed) {
    callerOf(request);
    agentOf(request);
  } else if (c.req.method === "POST") {
    const body = await readJson(request, { ifEmpty: {} });
    if (isObject(body) && "jsonrpc" in body) return answerRpc(request, body, TICKETED_METHODS);
  }
  if (!isTicketed && parseVersion(askedVersion(c)) === "0.3") {
    throw new WaybillError("VERSION_NOT_SUPPORTED", "A2A 0.3 is served over JSON-RPC alone. Send A2A-Version: 1.0.");
  }
  const { name, ids } = matchRoute(c);
  const fields = WITH_BODY.includes(name)
    ? check(jsonObject, await readJson(request), "INVALID_REQUEST", "body")
    : c.req.query();
  const params = { ...fields, ...ids };
  const result = await (isTicketed
    ? subscribeByTicket(TICKETED_METHODS.callOf(request, "1.0", params))
    : OPERATIONS[name](callOf(request, "1.0", params)));
  return respondWith(request, result, {
    contentType: contentTypeFor(c),
    result: (value) => value,
    error: (error) => ({ error: toRestError(error) }),
  });
}

export function refuseRest(error: WaybillError, c: Context): Response {
  const status = toRestError(error);
  return json({ error: status }, status.code, { "content-type": contentTypeFor(c), ...refusalHeaders(error) });
}

function matchRoute(c: Context): { name: OperationName; ids: JsonObject } {
  // Hono's own path is partly decoded, which would split an id that holds a slash.
  const segments = new URL(c.req.url).pathname.split("/").slice(routePath(c).split("/").length - 1);
  const path = `/${segments.join("/")}`;
  for (const { pattern, methods } of ROUTES) {
    const match = pattern.exec(path);
    if (!match) continue;
    const name = methods[c.req.method];
    if (name) return { name, ids: decoded(match.groups ?? {}) };
    throw methodNotAllowed(Object.keys(methods));
  }
  throw new WaybillError("NOT_FOUND", `A2A has no such path. It has ${Object.keys(RESOURCES).join(", ")}.`);
}

function decoded(ids: Record<string, string>): JsonObject {
  try {
    return Object.fromEntries(Object.entries(ids).map(([name, id]) => [name, decodeURIComponent(id)]));
  } catch {
    throw new WaybillError("INVALID_REQUEST", "An id in the path is not percent-encoded UTF-8.");
  }
}

/** Uses A2A's own media type (§11.1) only for clients that have named it. */
function contentTypeFor({ req }: Context): string {
  const own = "application/a2a+json";
  return [req.header("accept"), req.header("content-type")].some((types) => types?.includes(own))
    ? own
    : "application/json";
}
