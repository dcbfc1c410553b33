/** Reads the result of a stored task: by pages for `waybill__read`, and whole for a preview's link. */

import { LRUCache } from "lru-cache";
import { hasCode, WaybillError } from "../../../../protocol/errors.ts";
import type { JsonObject } from "../../../../protocol/json.ts";
import { stringifyInTurns } from "../../../../protocol/json-text/write.ts";
import type { ToolResult } from "../../../../protocol/mcp/tool.ts";
import { inTurns } from "../../../../protocol/slices.ts";
import { formatDuration } from "../../../config/units.ts";
import type { Tasks } from "../../../dispatch/tasks.ts";
import type { TaskRecord } from "../../../tasks/task.ts";
import { agentOf, senderOf } from "../../http/request-context.ts";
import { type ResultContext, resultOf } from "../calls/result.ts";
import { previewSize, RESULT_SCHEME } from "../preview-size.ts";
import type { McpRequest } from "../services.ts";
import { OWN } from "../tools/own-tools.ts";
import { readPage } from "./page.ts";
import type { ReadArguments } from "./read-tool.ts";
import { measuring } from "./size.ts";
import { WholeResult } from "./whole-result.ts";

/** In bytes, for a task that is read where previews are off. */
const DEFAULT_PAGE = 20_000;
const CACHE_SHARE = 1 / 8;
const CACHE_IDLE_MS = 60_000;
/** A result that is being read is in memory as itself, parsed, and written. */
const COPIES = 4;
/** For a task's record, however small its result. */
const ENTRY_BYTES = 16_384;

/** Each gateway's results that were read last. Without them, every page would load its whole task. */
const caches = new WeakMap<Tasks, LRUCache<string, Opened>>();

interface Opened {
  whole: WholeResult;
  bytes: number;
  /** Without its artifacts. */
  task: TaskRecord;
}

interface Reading extends ResultContext {
  /** The request's `_meta`, which may say for which of a peer's users it reads. */
  metadata: JsonObject | undefined;
}

export async function readPart(reading: Reading, args: ReadArguments): Promise<ToolResult> {
  const { request } = reading;
  const { whole, task } = await open(reading, args.taskId);
  return readPage(whole, { args, size: previewSize(request, task.route.agent) ?? DEFAULT_PAGE }, request.hold);
}

/** The result of `resources/read` for a preview's link. */
export async function readLink(reading: Reading, uri: string): Promise<JsonObject> {
  const { whole, bytes } = await open(reading, uri.slice(RESULT_SCHEME.length));
  await reading.request.hold.reserve(bytes, "request");
  const contents = [{ uri, mimeType: "application/json", text: await stringifyInTurns(whole.result) }];
  return {
    contents,
    ...(reading.client.era === "modern" && { resultType: "complete", ttlMs: 0, cacheScope: "private" }),
  };
}

async function open(reading: Reading, id: string): Promise<Opened> {
  const { request, client, metadata } = reading;
  const { tasks, settings } = request.services;
  const caller = await tasks.identify({ ...senderOf(request), metadata });
  const cache = cacheOf(request);
  // An entry serves only the login that the store gave it to. A result differs by era, and its links by address.
  const key = JSON.stringify([id, caller.name, caller.agent, caller.sub, client.era, agentOf(request)]);
  const known = cache.get(key);
  if (known && Date.now() < Date.parse(known.task.status.timestamp ?? "") + settings().config.limits.retention) {
    // Showing a task is what marks its labels as seen.
    await tasks.showUnsigned(known.task, { historyLength: 0 });
    return known;
  }

  const task = await tasks.get(caller, id, { omit: ["request"], hold: request.hold }).catch((error: unknown) => {
    throw hasCode(error, "TASK_NOT_FOUND") ? expired(request) : error;
  });
  if (task.phase !== "ended") {
    throw new WaybillError("UNSUPPORTED_OPERATION", `The task has no result yet. Call ${OWN.status} to wait for it.`);
  }
  const result = await resultOf(reading, task);
  const bytes = await inTurns(measuring(result));
  const opened = { whole: new WholeResult(result), bytes, task: { ...task, artifacts: [], held: undefined } };
  // One that outweighs the cache has it to itself.
  cache.set(key, opened, { size: Math.min(cache.maxSize, ENTRY_BYTES + COPIES * bytes) });
  return opened;
}

function cacheOf({ services: { tasks, memory } }: McpRequest): LRUCache<string, Opened> {
  const maxSize = Math.ceil(memory.limits().bytes * CACHE_SHARE);
  const cache =
    caches.get(tasks) ??
    new LRUCache<string, Opened>({ maxSize, ttl: CACHE_IDLE_MS, ttlAutopurge: true, updateAgeOnGet: true });
  caches.set(tasks, cache);
  return cache;
}

/** Another caller's task gets the same words, so they don't show that it exists. */
function expired({ services }: McpRequest): WaybillError {
  const kept = formatDuration(services.settings().config.limits.retention);
  return new WaybillError(
    "TASK_NOT_FOUND",
    `There is no such task, or it has expired: a result is kept for ${kept} (limits.retention). Check the taskId, or call the tool again.`,
  );
}
