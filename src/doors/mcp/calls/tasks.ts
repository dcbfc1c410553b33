/** The tasks extension. An MCP task is one of our tasks, under the same id. */

import * as z from "zod";
import { STATE, textOf } from "../../../../protocol/a2a/model.ts";
import { WaybillError } from "../../../../protocol/errors.ts";
import { check, type JsonObject, pick, valueAt } from "../../../../protocol/json.ts";
import type { RpcRequest } from "../../../../protocol/jsonrpc.ts";
import { TASKS_EXTENSION } from "../../../../protocol/mcp/versions.ts";
import { inTurns } from "../../../../protocol/slices.ts";
import { kindOf } from "../../../config/agents.ts";
import { awaitedIn } from "../../../tasks/decision.ts";
import type { TaskRecord } from "../../../tasks/task.ts";
import { callerOf } from "../../http/request-context.ts";
import { type McpClient, takesTasks } from "../envelope.ts";
import { missingCapability, type RpcOutcome, toMcpError } from "../errors.ts";
import type { Inventory } from "../lists/inventory.ts";
import { previewSize } from "../preview-size.ts";
import { measuring } from "../previews/size.ts";
import type { McpRequest } from "../services.ts";
import { type Answers, cancel, taskUpdateSchema } from "./answers.ts";
import { noticeText } from "./notice.ts";
import { approvalIn, canAsk, type Question, questionOf, uniqueKey, uniqueRequests } from "./question.ts";
import { outcomeOf, withReceipt } from "./result.ts";

export const TASK_METHODS: readonly unknown[] = ["tasks/get", "tasks/update", "tasks/cancel"];
const POLL_INTERVAL_MS = 1000;

const taskParams = z.object({ taskId: z.string() });

export async function serveTaskMethod(
  request: McpRequest,
  {
    client,
    answers,
    inventory,
    method,
    params,
  }: RpcRequest & { client: McpClient; answers: Answers; inventory: Inventory },
): Promise<RpcOutcome> {
  if (!takesTasks(client)) {
    const required = { extensions: { [TASKS_EXTENSION]: {} } };
    return missingCapability(`${method} needs the extension ${TASKS_EXTENSION}. Declare it.`, required);
  }
  const { taskId } = check(taskParams, params, "INVALID_PARAMS", "params");
  if (method === "tasks/get") {
    const task = await request.services.tasks.get(callerOf(request), taskId, { omit: ["request"], hold: request.hold });
    const details = await detailsOf(request, client, task, answers, inventory);
    return { result: { ...summaryOf(request, task), ...details, resultType: "complete" } };
  }
  if (method === "tasks/cancel") await cancel(request, taskId);
  else await answers.take(request, client, check(taskUpdateSchema, params, "INVALID_PARAMS", "params"));
  return { result: { resultType: "complete" } };
}

/** The result by which a call becomes a task. */
export function taskResult(request: McpRequest, task: TaskRecord): JsonObject {
  return { ...summaryOf(request, task), resultType: "task" };
}

/** An MCP task can ask only through input requests, so a client that supports tasks is assumed to support forms. */
export function canAskByTask(question: Question, client: McpClient): boolean {
  const elicitation = { form: {}, url: valueAt(client.capabilities, ["elicitation", "url"]) };
  return takesTasks(client) && canAsk(question, { ...client.capabilities, elicitation });
}

function summaryOf({ services }: McpRequest, task: TaskRecord): JsonObject {
  const { id, status, createdAt } = services.tasks.visible(task);
  return {
    taskId: id,
    status: questionOf(task) ? "input_required" : "working",
    statusMessage: textOf(status.message?.parts ?? []) || undefined,
    createdAt: new Date(createdAt).toISOString(),
    lastUpdatedAt: status.timestamp,
    ttlMs: Math.floor(services.settings().config.limits.retention),
    pollIntervalMs: POLL_INTERVAL_MS,
    _meta: approvalIn(task),
  };
}

/** The JSON-RPC error with which an MCP server ended a task, if it did. A missing capability has a form of its own. */
function serverErrorOf(request: McpRequest, task: TaskRecord): RpcOutcome | undefined {
  const { error, route, status } = request.services.tasks.visible(task);
  if (error?.code !== "AGENT_ERROR" || error.reason === "MISSING_CLIENT_CAPABILITY") return undefined;
  const { directory } = request.services;
  const isServer = (member: string) => kindOf(directory.config(member)).speaksMcp;
  if (!directory.catalog.has(route.agent) || !directory.members(route.agent).every(isServer)) return undefined;
  return { error: toMcpError(new WaybillError(error.code, textOf(status.message?.parts ?? []))) };
}

async function detailsOf(
  request: McpRequest,
  client: McpClient,
  task: TaskRecord,
  answers: Answers,
  inventory: Inventory,
): Promise<JsonObject> {
  if (task.status.state === STATE.canceled) return { status: "cancelled" };
  if (task.phase === "ended") {
    // `failed` is for JSON-RPC errors alone. A tool that fails has completed, with `isError`.
    const size = previewSize(request, task.route.agent);
    // Words that are too long come as the result's preview, and in no other field.
    const isLong =
      size !== undefined && (await inTurns(measuring(textOf(task.status.message?.parts ?? []), size))) > size;
    const outcome = (!isLong && serverErrorOf(request, task)) || (await outcomeOf(request, client, task, inventory));
    return {
      status: "error" in outcome ? "failed" : "completed",
      ...(isLong && { statusMessage: undefined }),
      ...outcome,
    };
  }
  const question = questionOf(task);
  if (!question) return {};
  if (!canAskByTask(question, client)) {
    return { inputRequests: {}, ...(!awaitedIn(task.status) && { statusMessage: noticeText(request, task) }) };
  }
  const answered = Object.keys(await answers.received(task, question)).map((key) => uniqueKey(question.round, key));
  return withReceipt(request, task, {
    inputRequests: pick(uniqueRequests(question), (key) => !answered.includes(key)) ?? {},
  });
}
