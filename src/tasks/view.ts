/** A task's record as its owner may see it. */
import { isSettled, type Message, type Task } from "../../protocol/a2a/model.ts";
import type { JsonObject } from "../../protocol/json.ts";
import { KEY } from "../../protocol/metadata.ts";
import { type TaskRecord, targetOf } from "./task.ts";
import type { Step } from "./watch.ts";

export interface ViewOptions {
  /** How many of the latest messages to give. By default, all. */
  historyLength?: number;
}

export function taskView(task: TaskRecord, { historyLength }: ViewOptions = {}): Task {
  const { id, contextId, status, artifacts } = task;
  return {
    id,
    contextId,
    status,
    artifacts: artifacts.length > 0 ? artifacts : undefined,
    history: historyLength === 0 ? undefined : historyOf(task).slice(-(historyLength ?? Infinity)),
    metadata: metadataOf(task),
  };
}

/** A step as A2A's `StreamResponse`. The status that ends a turn brings the task's metadata. */
export function stepView({ task, update }: Step) {
  const ids = { taskId: task.id, contextId: task.contextId };
  if ("artifact" in update) return { artifactUpdate: { ...ids, ...update } };
  return {
    statusUpdate: { ...ids, ...update, metadata: isSettled(update.status.state) ? metadataOf(task) : undefined },
  };
}

function historyOf({ id, contextId, turns }: TaskRecord): Message[] {
  return turns.flatMap(({ messageId, content: { parts, metadata }, reply }) => [
    { messageId, taskId: id, contextId, role: "ROLE_USER", parts, metadata },
    ...(reply ? [reply] : []),
  ]);
}

/** Where the task went and why: to which member of a pool too, and from where if it was rerouted. */
function routeOf(task: TaskRecord): JsonObject {
  const { route, detours, handoff } = task;
  const target = targetOf(task);
  const member = handoff?.agent === target.agent ? undefined : handoff?.agent;
  return detours ? { ...target, by: "reroute", from: route.agent, member } : { ...route, member };
}

function metadataOf(task: TaskRecord): JsonObject {
  const { id, contextId, status, turns, findings, escalation, metadata } = task;
  const error = escalation && task.phase === "escalated" ? { code: escalation.code, escalated: true } : task.error;
  const stripped = [...turns.flatMap((turn) => turn.findings), ...findings];
  return {
    ...metadata,
    [KEY.task]: { id, contextId, state: status.state },
    [KEY.route]: routeOf(task),
    [KEY.stripped]: stripped.length > 0 ? stripped : undefined,
    [KEY.error]: error,
  };
}
