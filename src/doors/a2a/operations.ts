/** A2A's operations, whatever binding they arrive by. */
import { getTaskRequest, sendMessageRequest } from "../../../protocol/a2a/requests.ts";
import { check, type JsonObject } from "../../../protocol/json.ts";
import { agentOf, callerOf, type Visit } from "../visit.ts";

export type Operation = (visit: Visit, params: JsonObject) => Promise<unknown>;

async function sendMessage(visit: Visit, params: JsonObject) {
  const { tasks } = visit.core;
  const { message, configuration = {}, metadata } = check(sendMessageRequest, params, "INVALID_PARAMS", "params");
  const watch = await tasks.send({
    caller: callerOf(visit),
    base: visit.base,
    agent: agentOf(visit),
    messageId: message.messageId,
    // ProtoJSON spells an absent id as an empty one.
    contextId: message.contextId || undefined,
    taskId: message.taskId || undefined,
    parts: message.parts,
    metadata: metadata ? { ...metadata, ...message.metadata } : message.metadata,
    extensions: message.extensions,
    acceptedOutputModes: configuration.acceptedOutputModes,
  });
  if (configuration.returnImmediately) watch.close();
  const record = await watch.settled();
  const task = await tasks.show(record, configuration);
  const reply = record.direct && task.status.message;
  return reply ? { message: { ...reply, metadata: { ...reply.metadata, ...task.metadata } } } : { task };
}

async function getTask(visit: Visit, params: JsonObject) {
  const { tasks } = visit.core;
  const request = check(getTaskRequest, params, "INVALID_PARAMS", "params");
  return tasks.show(await tasks.get(callerOf(visit), request.id), request);
}

export const OPERATIONS: ReadonlyMap<string, Operation> = new Map<string, Operation>([
  ["SendMessage", sendMessage],
  ["GetTask", getTask],
]);
