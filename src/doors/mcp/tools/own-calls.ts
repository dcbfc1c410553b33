/** The handlers of the gateway's own tools. */

import type * as z from "zod";
import { messageFromArguments } from "../../../../cards/message-tool.ts";
import type { Part } from "../../../../protocol/a2a/model.ts";
import { WaybillError } from "../../../../protocol/errors.ts";
import { check, type JsonObject } from "../../../../protocol/json.ts";
import { withDoubleFields } from "../../../../protocol/json-text/conversions.ts";
import { portableMeta } from "../../../../protocol/mcp/results.ts";
import { KEY } from "../../../../protocol/metadata.ts";
import { agentOf, senderOf } from "../../http/request-context.ts";
import type { FollowedCall } from "../calls/follow.ts";
import type { ToolCallRequest } from "../calls/request.ts";
import { complete } from "../calls/result.ts";
import { callMetadataOf } from "../envelope.ts";
import type { RpcOutcome } from "../errors.ts";
import { readPart } from "../previews/read.ts";
import { READ, readInput } from "../previews/read-tool.ts";
import { BOARD_TOOLS } from "./board-tools.ts";
import { isSearchMode, OWN, replyInput, searchInput, taskInput } from "./own-tools.ts";
import { find } from "./search.ts";

type OwnTool = (call: ToolCallRequest, args: JsonObject) => Promise<FollowedCall | RpcOutcome>;

export function readArguments<T>(input: z.ZodType<T>, args: JsonObject): T {
  return check(input, withDoubleFields(args), "INVALID_ARGUMENTS", "arguments");
}

const status: OwnTool = async ({ request, params }, args) => {
  const { taskId } = readArguments(taskInput, args);
  const caller = await request.services.tasks.identify({ ...senderOf(request), metadata: params._meta });
  return { watch: await request.services.tasks.watch(caller, taskId), isReadOnly: true };
};

const reply: OwnTool = async ({ request, client }, args) => {
  const { taskId, message, data } = readArguments(replyInput, args);
  const parts: Part[] = [...(message ? [{ text: message }] : []), ...(data ? [{ data }] : [])];
  if (parts.length === 0) throw new WaybillError("INVALID_ARGUMENTS", "The reply is empty. Give message or data.");
  const metadata = callMetadataOf(client);
  return { watch: await request.services.tasks.send({ ...senderOf(request), taskId, parts, metadata }) };
};

const cancel: OwnTool = async ({ request, client, params }, args) => {
  const { taskId } = readArguments(taskInput, args);
  const caller = await request.services.tasks.identify({ ...senderOf(request), metadata: params._meta });
  const { id, contextId, status } = await request.services.tasks.cancel(caller, taskId);
  return complete(client, {
    content: [{ type: "text", text: `The task ${id} is canceled.` }],
    _meta: { [KEY.task]: { id, contextId, state: status.state } },
  });
};

const read: OwnTool = async (call, args) =>
  complete(call.client, await readPart({ ...call, metadata: call.params._meta }, readArguments(readInput, args)));

const route: OwnTool = async ({ request, client, params }, args) => {
  const metadata = { ...portableMeta(params._meta), ...callMetadataOf(client, params.inputResponses) };
  const submission = { ...senderOf(request), metadata, ...messageFromArguments(args) };
  return { watch: await request.services.tasks.send(submission) };
};

const TOOLS = new Map<string, OwnTool>([
  [OWN.status, status],
  [OWN.reply, reply],
  [OWN.cancel, cancel],
  [OWN.search, (call, args) => find(call, readArguments(searchInput, args))],
  [OWN.route, route],
  [READ, read],
  ...BOARD_TOOLS.map(({ name, run }) => [name, run] as const),
]);

/** The task tools work even where they are not listed, since any call's notice may name them. */
export function ownTool({ request }: ToolCallRequest, name: string): OwnTool | undefined {
  const tool = TOOLS.get(name);
  if (!tool || (name === OWN.search && !isSearchMode(request))) return undefined;
  if (name === OWN.route && agentOf(request) !== undefined) return undefined;
  // An agent that is itself a gateway keeps its tools' names at its own address.
  return request.services.directory.catalog.get(agentOf(request) ?? "")?.offer(name) ? undefined : tool;
}
