/** What the gateway's own tools do. */
import type * as z from "zod";
import { messageFromArguments } from "../../../../cards/message-tool.ts";
import { search } from "../../../../cards/ranking/search.ts";
import type { Part } from "../../../../protocol/a2a/model.ts";
import { WaybillError } from "../../../../protocol/errors.ts";
import { check, type JsonObject } from "../../../../protocol/json.ts";
import { portableMeta } from "../../../../protocol/mcp/results.ts";
import { KEY } from "../../../../protocol/metadata.ts";
import { agentOf, callerOf, inSight, senderOf } from "../../http/request-context.ts";
import type { Call } from "../calls/call.ts";
import type { Following } from "../calls/follow.ts";
import { complete } from "../calls/result.ts";
import { riderOf } from "../envelope.ts";
import type { Outcome } from "../errors.ts";
import { BOARD_TOOLS } from "./board-tools.ts";
import { isSearchMode, OWN, replyInput, searchInput, taskInput } from "./own-tools.ts";

type OwnTool = (call: Call, args: JsonObject) => Promise<Following | Outcome>;

export function readArguments<T>(input: z.ZodType<T>, args: JsonObject): T {
  return check(input, args, "INVALID_ARGUMENTS", "arguments");
}

const status: OwnTool = async ({ visit }, args) => {
  const { taskId } = readArguments(taskInput, args);
  return { watch: await visit.core.tasks.watch(callerOf(visit), taskId), onlyLooks: true };
};

const reply: OwnTool = async ({ visit, client }, args) => {
  const { taskId, message, data } = readArguments(replyInput, args);
  const parts: Part[] = [...(message ? [{ text: message }] : []), ...(data ? [{ data }] : [])];
  if (parts.length === 0) throw new WaybillError("INVALID_ARGUMENTS", "The reply is empty. Give message or data.");
  return { watch: await visit.core.tasks.send({ ...senderOf(visit), taskId, parts, metadata: riderOf(client) }) };
};

const cancel: OwnTool = async ({ visit, client }, args) => {
  const { taskId } = readArguments(taskInput, args);
  const { id, contextId, status } = await visit.core.tasks.cancel(callerOf(visit), taskId);
  return complete(client, {
    content: [{ type: "text", text: `The task ${id} is canceled.` }],
    _meta: { [KEY.task]: { id, contextId, state: status.state } },
  });
};

const find: OwnTool = async ({ visit, client }, args) => {
  const { query, limit } = readArguments(searchInput, args);
  const { roster } = visit.core;
  const grants = inSight(visit);
  const agent = agentOf(visit);
  const listings = agent === undefined ? [...(await roster.fullCatalog()).values()] : [await roster.listing(agent)];
  const offers = listings.flatMap((listing) => grants.offersOf(listing));
  const found = query.trim() ? (await search(offers, query)).map(({ offer }) => offer) : offers;
  const tools = found.slice(0, limit).map(({ tool, qualifiedName }) => {
    const { name, description, inputSchema, outputSchema, annotations } = tool;
    return { name: agent === undefined ? qualifiedName : name, description, inputSchema, outputSchema, annotations };
  });
  const structuredContent = { tools, total: found.length };
  return complete(client, { content: [{ type: "text", text: JSON.stringify(structuredContent) }], structuredContent });
};

const route: OwnTool = async ({ visit, client, params }, args) => {
  const metadata = { ...portableMeta(params._meta), ...riderOf(client, params.inputResponses) };
  return { watch: await visit.core.tasks.send({ ...senderOf(visit), metadata, ...messageFromArguments(args) }) };
};

const TOOLS = new Map<string, OwnTool>([
  [OWN.status, status],
  [OWN.reply, reply],
  [OWN.cancel, cancel],
  [OWN.search, find],
  [OWN.route, route],
  ...BOARD_TOOLS.map(({ name, run }) => [name, run] as const),
]);

/** The task tools work even where they are not listed, since any call's notice may name them. */
export function ownTool({ visit }: Call, name: string): OwnTool | undefined {
  const tool = TOOLS.get(name);
  if (!tool || (name === OWN.search && !isSearchMode(visit))) return undefined;
  if (name === OWN.route && agentOf(visit) !== undefined) return undefined;
  // An agent that is itself a gateway keeps its tools' names at its own address.
  return visit.core.roster.catalog.get(agentOf(visit) ?? "")?.offer(name) ? undefined : tool;
}
