/** `waybill__search`, and what the call that follows it teaches. */

import type { Offer } from "../../../../cards/catalog.ts";
import { STATE } from "../../../../protocol/a2a/model.ts";
import type { JsonObject } from "../../../../protocol/json.ts";
import { toJson } from "../../../../protocol/json-text/number.ts";
import type { Tool } from "../../../../protocol/mcp/tool.ts";
import { truncate } from "../../../agents/routing/card-vectors.ts";
import type { Found } from "../../../agents/search/tool-search.ts";
import { agentOf, callerOf, senderOf, visibleGrants } from "../../http/request-context.ts";
import { type FollowedCall, follow } from "../calls/follow.ts";
import type { ToolCallRequest } from "../calls/request.ts";
import { dataResult } from "../calls/result.ts";
import type { RpcOutcome } from "../errors.ts";
import { listedOutputSchema } from "../preview-size.ts";
import type { McpRequest } from "../services.ts";

/** How many of the best tools may come with their schemas, and how many characters those may take together. */
const MAX_WHOLE = { tools: 3, characters: 24_000 };
const MAX_SUMMARY = 160;

const sizes = new WeakMap<Tool, { required: number; output: number }>();

export async function find(
  { request, client, params }: ToolCallRequest,
  { query, limit }: { query: string; limit: number },
): Promise<RpcOutcome> {
  const { tasks, toolSearch } = request.services;
  const agent = agentOf(request);
  const sender = await tasks.identify({ ...senderOf(request), metadata: params._meta });
  const found = await toolSearch.find({ caller: { ...sender, grants: visibleGrants(request) }, agent, query, limit });
  return dataResult(client, { tools: entriesOf(request, found), total: found.total });
}

/** Follows a call of search mode. If it succeeds, its tool learns the words of the search before it. */
export async function followAndLearn(call: ToolCallRequest, followed: FollowedCall, offer: Offer): Promise<RpcOutcome> {
  const { request } = call;
  const { name } = callerOf(request);
  const { owner, sub } = followed.watch.task;
  // An agent that calls within another's task teaches only itself.
  const lesson = request.services.toolSearch.lessonFor({ name, sub: owner === name ? sub : undefined }, offer);
  const outcome = await follow(call, followed);
  const hasSucceeded =
    followed.watch.task.status.state === STATE.completed && "result" in outcome && !outcome.result.isError;
  if (hasSucceeded) await (await lesson)?.();
  return outcome;
}

/** A schema is whole or absent. The tool that the query names comes whole whatever its size, so each can be had. */
function entriesOf(request: McpRequest, { offers, isNamed }: Found): JsonObject[] {
  let room = MAX_WHOLE.characters;
  return offers.map((offer, rank) => {
    const name = agentOf(request) === undefined ? offer.qualifiedName : offer.tool.name;
    const { description, inputSchema, annotations } = offer.tool;
    const size = rank < MAX_WHOLE.tools ? sizeOf(offer.tool) : undefined;
    const limit = isNamed && rank === 0 ? Infinity : room;
    if (!size || size.required > limit) return { name, description: summaryOf(offer) };
    const outputSchema =
      size.required + size.output <= limit ? listedOutputSchema(request, offer.agent, offer.tool) : undefined;
    room -= size.required + (outputSchema ? size.output : 0);
    return { name, description, inputSchema, outputSchema, annotations };
  });
}

function sizeOf(tool: Tool): { required: number; output: number } {
  const { description, inputSchema, outputSchema, annotations } = tool;
  const size = sizes.get(tool) ?? {
    required: toJson({ description, inputSchema, annotations }).length,
    output: outputSchema ? toJson(outputSchema).length : 0,
  };
  sizes.set(tool, size);
  return size;
}

/** The description's first paragraph, on one line. */
function summaryOf({ skill }: Offer): string {
  const [paragraph = ""] = skill.description
    .trimStart()
    .slice(0, 4 * MAX_SUMMARY)
    .split(/\n\s*\n/, 1);
  const line = paragraph.replace(/\s+/g, " ").trim();
  return line.length > MAX_SUMMARY ? `${truncate(line, MAX_SUMMARY - 1)}…` : line;
}
