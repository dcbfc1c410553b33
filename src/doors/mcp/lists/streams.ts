/** The two streams that carry changes: the legacy GET, and the modern `subscriptions/listen`. */
import * as z from "zod";
import { newId } from "../../../../protocol/encoding.ts";
import { hasCode, WaybillError } from "../../../../protocol/errors.ts";
import { check, type JsonObject } from "../../../../protocol/json.ts";
import type { RpcId } from "../../../../protocol/jsonrpc.ts";
import { ENVELOPE, RESERVED_PREFIX } from "../../../../protocol/mcp/versions.ts";
import { PRODUCT } from "../../../../protocol/product.ts";
import { eventStream } from "../../http/event-stream.ts";
import { capabilitiesOf } from "./capabilities.ts";
import type { Inventory } from "./inventory.ts";
import { LISTS } from "./listener.ts";
import { sourceOf } from "./resources.ts";
import type { Scope } from "./scope.ts";
import type { Audience } from "./subscribers.ts";
import type { Source } from "./uris.ts";

const listenParams = z.object({
  notifications: z.object({
    toolsListChanged: z.boolean().optional(),
    promptsListChanged: z.boolean().optional(),
    resourcesListChanged: z.boolean().optional(),
    resourceSubscriptions: z.array(z.string()).default([]),
  }),
});

/** A request that may subscribe. `signal` aborts when its client goes. */
export interface Hearing {
  scope: Scope;
  inventory: Inventory;
  audience: Audience;
  signal: AbortSignal;
}

export function sessionStream(hearing: Hearing, session: string): Response {
  const { changes, leave } = hearing.audience.open(session, hearing.scope);
  async function* messages() {
    for await (const change of changes) yield { jsonrpc: "2.0", ...change };
  }
  return respond(hearing, messages(), leave);
}

/** Not left to the SDK, whose one bus tells every caller of everything and never waits for a slow reader. */
export async function listenStream(hearing: Hearing, id: RpcId, params: JsonObject): Promise<Response> {
  const { scope, audience } = hearing;
  const wanted = check(listenParams, params, "INVALID_PARAMS", "params").notifications;
  const most = scope.core.settings().config.limits.subscriptions;
  if (wanted.resourceSubscriptions.length > most) {
    throw new WaybillError("INVALID_PARAMS", `The request names over ${most} resources (limits.subscriptions).`);
  }
  await scope.settle();
  const offered = capabilitiesOf(scope, "modern");
  const lists = LISTS.filter((list) => wanted[`${list}ListChanged`] && offered[list]?.listChanged);

  const listener = newId();
  const { changes } = audience.open(listener, scope, lists);
  const leave = () => audience.drop(listener);
  const uris: string[] = [];
  for (const uri of new Set(offered.resources?.subscribe ? wanted.resourceSubscriptions : [])) {
    try {
      await subscribe(hearing, listener, uri);
      uris.push(uri);
    } catch (error) {
      // The acknowledgment leaves out what can't be had, but a bound must be named.
      if (!hasCode(error, "LIMIT_REACHED") && !hearing.signal.aborted) continue;
      leave();
      throw error;
    }
  }
  if (lists.length + uris.length === 0) leave();

  const notifications = {
    ...Object.fromEntries(lists.map((list) => [`${list}ListChanged`, true])),
    ...(uris.length > 0 && { resourceSubscriptions: uris }),
  };
  const tag = { [`${RESERVED_PREFIX}subscriptionId`]: id };
  async function* messages() {
    yield { jsonrpc: "2.0", method: "notifications/subscriptions/acknowledged", params: { notifications, _meta: tag } };
    for await (const { method, params } of changes) {
      yield { jsonrpc: "2.0", method, params: { ...params, _meta: Object.assign({}, params._meta, tag) } };
    }
    yield { jsonrpc: "2.0", id, result: { resultType: "complete", _meta: { ...tag, [ENVELOPE.serverInfo]: PRODUCT } } };
  }
  return respond(hearing, messages(), leave);
}

export async function subscribe(hearing: Hearing, listener: string, uri: string): Promise<Source> {
  const { scope, audience, signal } = hearing;
  const source = await sourceOf(hearing, uri, signal);
  signal.throwIfAborted();
  if (!scope.providers("resources", "subscribe").includes(source.agent)) {
    throw new WaybillError("UNSUPPORTED_OPERATION", `${source.agent} takes no subscriptions. Read the resource again.`);
  }
  await audience.subscribe(listener, scope, uri, source);
  return source;
}

function respond({ scope, signal }: Hearing, messages: AsyncIterable<unknown>, leave: () => void): Response {
  async function* untilEnd() {
    yield* messages;
    leave();
  }
  return eventStream(untilEnd(), { keepAlive: scope.core.settings().config.limits.keepAlive, signal, onLeave: leave });
}
