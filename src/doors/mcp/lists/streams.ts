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
import type { Subscribers } from "./subscribers.ts";
import type { ResourceSource } from "./uris.ts";

const listenParams = z.object({
  notifications: z.object({
    toolsListChanged: z.boolean().optional(),
    promptsListChanged: z.boolean().optional(),
    resourcesListChanged: z.boolean().optional(),
    resourceSubscriptions: z.array(z.string()).default([]),
  }),
});

/** A request that may subscribe. `signal` aborts when its client goes. */
export interface StreamSetup {
  scope: Scope;
  inventory: Inventory;
  subscribers: Subscribers;
  signal: AbortSignal;
}

export function sessionStream(setup: StreamSetup, session: string): Response {
  const { changes, leave } = setup.subscribers.open(session, setup.scope);
  async function* messages() {
    for await (const change of changes) yield { jsonrpc: "2.0", ...change };
  }
  return respond(setup, messages(), leave);
}

/** Not left to the SDK, whose one bus tells every caller of everything and never waits for a slow reader. */
export async function listenStream(setup: StreamSetup, id: RpcId, params: JsonObject): Promise<Response> {
  const { scope, subscribers } = setup;
  const wanted = check(listenParams, params, "INVALID_PARAMS", "params").notifications;
  const most = scope.services.settings().config.limits.subscriptions;
  if (wanted.resourceSubscriptions.length > most) {
    throw new WaybillError("INVALID_PARAMS", `The request names over ${most} resources (limits.subscriptions).`);
  }
  await scope.settle();
  const offered = capabilitiesOf(scope, "modern");
  const lists = LISTS.filter((list) => wanted[`${list}ListChanged`] && offered[list]?.listChanged);

  const listener = newId();
  const { changes } = subscribers.open(listener, scope, lists);
  const leave = () => subscribers.drop(listener);
  const uris: string[] = [];
  for (const uri of new Set(offered.resources?.subscribe ? wanted.resourceSubscriptions : [])) {
    try {
      await subscribe(setup, listener, uri);
      uris.push(uri);
    } catch (error) {
      // The acknowledgment leaves out what can't be had, but a bound must be named.
      if (!hasCode(error, "LIMIT_REACHED") && !setup.signal.aborted) continue;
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
  return respond(setup, messages(), leave);
}

export async function subscribe(setup: StreamSetup, listener: string, uri: string): Promise<ResourceSource> {
  const { scope, subscribers, signal } = setup;
  const source = await sourceOf(setup, uri, signal);
  signal.throwIfAborted();
  if (!scope.providers("resources", "subscribe").includes(source.agent)) {
    throw new WaybillError("UNSUPPORTED_OPERATION", `${source.agent} takes no subscriptions. Read the resource again.`);
  }
  await subscribers.subscribe(listener, scope, uri, source);
  return source;
}

function respond({ scope, signal }: StreamSetup, messages: AsyncIterable<unknown>, leave: () => void): Response {
  async function* untilEnd() {
    yield* messages;
    leave();
  }
  return eventStream(untilEnd(), {
    keepAlive: scope.services.settings().config.limits.keepAlive,
    signal,
    onLeave: leave,
  });
}
