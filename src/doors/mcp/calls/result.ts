import { violation } from "../../../../cards/schema.ts";
import { textOf } from "../../../../protocol/a2a/model.ts";
import { stateOfResult } from "../../../../protocol/handle/receipt.ts";
import { replyOfResult } from "../../../../protocol/handle/reply.ts";
import { isObject, type JsonObject, valueAt } from "../../../../protocol/json.ts";
import { toJson } from "../../../../protocol/json-text/number.ts";
import { resultForVersion, resultFromTask } from "../../../../protocol/mcp/results.ts";
import type { ToolResult } from "../../../../protocol/mcp/tool.ts";
import { KEY, mcpMetadata } from "../../../../protocol/metadata.ts";
import { inTurns } from "../../../../protocol/slices.ts";
import { outputSchemaOf } from "../../../dispatch/handoff/payload.ts";
import { agentMetadataOf, type TaskRecord, targetOf } from "../../../tasks/task.ts";
import { publicError } from "../../http/request-context.ts";
import type { McpClient } from "../envelope.ts";
import { missingCapability, type RpcOutcome } from "../errors.ts";
import type { Inventory } from "../lists/inventory.ts";
import { isLink, taskWithOwnLinks } from "../lists/links.ts";
import { Scope } from "../lists/scope.ts";
import { previewSize } from "../preview-size.ts";
import { mayReachPage } from "../previews/apps.ts";
import { previewOf } from "../previews/preview.ts";
import { measuring } from "../previews/size.ts";
import type { McpRequest } from "../services.ts";

export function complete({ era, version }: McpClient, result: ToolResult): { result: JsonObject } {
  return { result: era === "modern" ? { ...result, resultType: "complete" } : resultForVersion(result, version) };
}

/** A result with structured content, repeated as text for clients that read only that. */
export function dataResult(client: McpClient, structuredContent: JsonObject): RpcOutcome {
  return complete(client, { content: [{ type: "text", text: toJson(structuredContent) }], structuredContent });
}

/** An error as a tool result, which the model gets to read. */
export function errorResult(request: McpRequest, client: McpClient, error: unknown): RpcOutcome {
  const { code, message: text } = publicError(request, error);
  return complete(client, { content: [{ type: "text", text }], isError: true, _meta: { [KEY.error]: { code } } });
}

export async function outcomeOf(
  request: McpRequest,
  client: McpClient,
  task: TaskRecord,
  inventory: Inventory,
): Promise<RpcOutcome> {
  if (client.era === "modern" && task.error?.reason === "MISSING_CLIENT_CAPABILITY") {
    const required = valueAt(mcpMetadata(agentMetadataOf(task)), ["serverError", "data", "requiredCapabilities"]);
    return missingCapability(textOf(task.status.message?.parts ?? []), isObject(required) ? required : {});
  }
  const made = await resultOf({ request, client, inventory }, task);
  const { result } = complete(client, made);
  const size = previewSize(request, task.route.agent);
  const isWhole =
    size === undefined ||
    (await inTurns(measuring(result, size))) <= size ||
    (await mayReachPage(new Scope(request, client.capabilities), task));
  if (isWhole) return { result: await withReceipt(request, task, result) };
  return complete(client, await previewOf(made, { taskId: task.id, size, hold: request.hold }));
}

export interface ResultContext {
  request: McpRequest;
  client: Pick<McpClient, "era" | "capabilities">;
  inventory: Inventory;
}

/** The whole result of a task that has ended. */
export async function resultOf({ request, client, inventory }: ResultContext, task: TaskRecord): Promise<ToolResult> {
  const shown = await request.services.tasks.showUnsigned(task, { historyLength: 0 });
  let result = resultFromTask(shown, client.era);
  if (result.content.some(isLink)) {
    const context = { scope: new Scope(request, client.capabilities), inventory };
    const linked = await taskWithOwnLinks(shown, task.handoff?.agent ?? targetOf(task).agent, context);
    result = resultFromTask(linked, client.era);
  }
  return task.detours || task.error ? fitted(result, task, request) : result;
}

/** A client throws away a result that breaks its tool's schema. As an error, a stand-in's result still reaches the model. */
function fitted(result: ToolResult, task: TaskRecord, { services }: McpRequest): ToolResult {
  const schema = outputSchemaOf(task, services.directory);
  const { structuredContent, ...rest } = result;
  if (!schema || (structuredContent === undefined ? result.isError : !violation(schema, structuredContent)))
    return result;
  const text = `This is not from ${task.route.agent}, and doesn't fit its tool's outputSchema.`;
  const data = structuredContent === undefined || rest.content.length > 0 ? [] : [toJson(structuredContent)];
  return {
    ...rest,
    content: [...[text, ...data].map((line) => ({ type: "text", text: line })), ...rest.content],
    isError: true,
  };
}

/** A peer's result or question, with our receipt for it as MCP shows it. */
export async function withReceipt({ services }: McpRequest, task: TaskRecord, result: JsonObject): Promise<JsonObject> {
  if (!task.turns.at(-1)?.received) return result;
  const receipt = await services.tasks.receiptFor(task, { state: stateOfResult(result), ...replyOfResult(result) });
  return receipt === undefined
    ? result
    : { ...result, _meta: { ...(isObject(result._meta) && result._meta), [KEY.receipt]: receipt } };
}
