/** A delegated task lives in its owner's shard, while the requests about it carry the delegator's key. */

import { decodeJwt } from "jose";
import { fromUtf8 } from "../../protocol/encoding.ts";
import { valueAt } from "../../protocol/json.ts";
import { parseJsonInTurns } from "../../protocol/json-text/parse.ts";
import { KEY } from "../../protocol/metadata.ts";
import type { Limits } from "../../src/config/schema.ts";
import { RESULT_SCHEME } from "../../src/doors/mcp/preview-size.ts";
import { atMost, readBody } from "../../src/io/body.ts";
import { shardOfId } from "./objects.ts";

const TASK_ID = /^[\da-f]{8}-[\da-f]{4}-7[\da-f]{3}-/;
/** Where a request's params name a task, in A2A and in MCP. */
const TASK_AT = [["message", "taskId"], ["taskId"], ["id"]];
const HANDLE_AT = [["message", "metadata"], ["metadata"], ["_meta"]];

/**
 * The shard of the task that a request names, or else of the one whose handle it carries. Nothing is trusted here:
 * that shard checks the login and the handle, and stores no task of another shard's owner.
 */
export async function shardOfDelegated(request: Request, limits: Limits): Promise<number | undefined> {
  const { pathname } = new URL(request.url);
  if (!/\/(a2a|mcp)(\/|$)/.test(pathname)) return undefined;
  const body = await peek(request, limits);
  const params = valueAt(body, ["params"]) ?? body;
  const call = valueAt(params, ["name"]) === "waybill__call" ? valueAt(params, ["arguments"]) : params;
  const isOwnTool = /^waybill__(task_|read$)/.test(String(valueAt(call, ["name"])));
  const named = [
    /\/a2a\/(?:v1\/)?tasks\/([^/]+)/.exec(pathname)?.[1],
    isOwnTool && valueAt(call, ["arguments", "taskId"]),
    String(valueAt(params, ["uri"])).split(RESULT_SCHEME)[1],
    // A legacy MCP client's response to our question has the task at the start of its id.
    ...(valueAt(body, ["method"]) === undefined ? [valueAt(body, ["id"])] : []),
    ...TASK_AT.map((steps) => valueAt(params, steps)),
    ...HANDLE_AT.map((steps) => taskOf(valueAt(params, [...steps, KEY.handle]))),
  ];
  const id = named.find((value) => typeof value === "string" && TASK_ID.test(value));
  return typeof id === "string" ? shardOfId(id) : undefined;
}

function taskOf(handle: unknown): unknown {
  try {
    return decodeJwt(String(handle)).task;
  } catch {
    return undefined;
  }
}

/** Parses a copy of the body. Returns undefined if it is too large or malformed, which the shard then refuses. */
async function peek(request: Request, limits: Limits): Promise<unknown> {
  const { body } = request.clone();
  try {
    const bytes = await readBody(body?.values({ preventCancel: true }) ?? [], atMost(limits.requestBytes));
    return await parseJsonInTurns(fromUtf8(bytes), limits);
  } catch {
    return undefined;
  } finally {
    // Canceling one branch of a cloned body resolves only when the other ends, so it is not awaited.
    body?.cancel().catch(() => {});
  }
}
