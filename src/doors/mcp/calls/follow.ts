/** Follows a call's task until it ends, asks for input, or outlasts `limits.callWait`. */

import type { Offer } from "../../../../cards/catalog.ts";
import { ELICIT } from "../../../../protocol/mcp/forms.ts";
import { timerDelay } from "../../../../protocol/timers.ts";
import { awaitedIn } from "../../../tasks/decision.ts";
import type { TaskRecord } from "../../../tasks/task.ts";
import type { Watch } from "../../../tasks/watch.ts";
import { whileLoggedIn } from "../../http/revocation.ts";
import { takesTasks } from "../envelope.ts";
import type { RpcOutcome } from "../errors.ts";
import { notice } from "./notice.ts";
import { notifier } from "./progress.ts";
import { canAsk, type Question, questionOf, uniqueRequests } from "./question.ts";
import type { ToolCallRequest } from "./request.ts";
import { inputRequired } from "./request-state.ts";
import { complete, outcomeOf } from "./result.ts";
import { canAskByTask, taskResult } from "./tasks.ts";

/** The revision that added elicitation modes. */
const MODES_SINCE = "2025-11-25";

export interface FollowedCall {
  watch: Watch;
  /** The question that the call has answered. A request to connect stays until the person has, so the call waits. */
  answered?: string;
  /** The call only reads the task, so canceling the call does not cancel the task. */
  isReadOnly?: boolean;
  /** Set for an MCP server's tool, which a client without tasks expects to wait for however long it takes. */
  waitsForEnd?: boolean;
  /** A notice doesn't match the tool's `outputSchema`, so it must be marked as an error. */
  hasOutputSchema?: boolean;
  /** In search mode, the tool that learns from the call. */
  learner?: Offer;
}

export async function follow(call: ToolCallRequest, followed: FollowedCall): Promise<RpcOutcome> {
  const { watch, answered, waitsForEnd, hasOutputSchema } = followed;
  const { request, client } = call;
  const { callWait } = request.services.settings().config.limits;
  const isPatient = waitsForEnd && !takesTasks(client);
  const waitsForPerson = (task: TaskRecord) =>
    awaitedIn(task.status) === "approve" || (answered !== undefined && questionOf(task)?.round === answered);
  let timer: ReturnType<typeof setTimeout> | undefined;
  const limitWait = () => {
    clearTimeout(timer);
    const left = timerDelay(Math.max(0, call.startedAt + callWait - Date.now()));
    timer = setTimeout(() => (!isPatient || waitsForPerson(watch.task)) && watch.close(), left);
  };
  if (!isPatient || answered !== undefined) limitWait();
  try {
    await whileLoggedIn(request, relay(call, followed, limitWait), () => watch.close());
  } finally {
    clearTimeout(timer);
    watch.close();
  }

  const { task } = watch;
  if (task.phase === "ended") return outcomeOf(request, client, task, call.inventory);
  const question = questionOf(task);
  if (isServerTask(call, followed, task)) return { result: taskResult(request, task) };
  if (question && client.era === "modern" && canAsk(question, client.capabilities)) {
    return { result: await inputRequired(call, task, question) };
  }
  if (question && !awaitedIn(task.status) ? canAskByTask(question, client) : takesTasks(client))
    return { result: taskResult(request, task) };
  // A notice must not pass for the result of a tool whose client expected to wait for the end.
  const isError = hasOutputSchema || (waitsForEnd && !question) || awaitedIn(task.status) !== undefined;
  return complete(client, { ...notice(request, task), ...(isError && { isError }) });
}

/** Where an MCP server has made a task of the call, a client that takes tasks gets one at once, as it would direct. */
function isServerTask({ client }: ToolCallRequest, { waitsForEnd }: FollowedCall, { handoff }: TaskRecord): boolean {
  const { taskId, isHeld } = handoff?.remote ?? {};
  return taskId !== undefined && !isHeld && waitsForEnd === true && client.era === "modern" && takesTasks(client);
}

/** Relays progress, log messages and a legacy client's questions, for as long as the call can continue. */
async function relay(call: ToolCallRequest, followed: FollowedCall, onApproval: () => void): Promise<void> {
  const { watch } = followed;
  const { client, reply, params } = call;
  const notificationsFor = notifier(params._meta?.progressToken, client.logLevel);
  let asked: string | undefined;
  const continues = (task: TaskRecord): boolean => {
    if (isServerTask(call, followed, task)) return false;
    if (awaitedIn(task.status) === "approve") {
      onApproval();
      return !takesTasks(client);
    }
    const question = questionOf(task);
    if (!question) return task.phase !== "ended";
    if (question.round === followed.answered) return true;
    if (client.era === "modern" || !reply.streams || !canAsk(question, client.capabilities)) return false;
    if (asked !== question.round) ask(call, task, question);
    asked = question.round;
    return true;
  };

  if (!continues(watch.task)) return;
  for await (const step of watch) {
    const { task } = step;
    const { update } = call.request.services.tasks.visibleStep(step);
    if (task.phase !== "ended") for (const notification of notificationsFor(update)) reply.notify(notification);
    if (!continues(task)) return;
  }
}

/** Each request's id names its task and question, so whichever process gets the response knows what it answers. */
function ask({ client, reply }: ToolCallRequest, task: TaskRecord, question: Question): void {
  for (const [key, { method, params }] of Object.entries(uniqueRequests(question))) {
    const id = `${task.id}/${key}`;
    const legacy = { ...params };
    if (method === ELICIT && legacy.mode === "url") legacy.elicitationId ??= id;
    else if (method === ELICIT && client.version < MODES_SINCE) legacy.mode = undefined;
    reply.send({ jsonrpc: "2.0", id, method, params: legacy });
  }
}
