/** A2A's operations under their names in each version (§5.3). 0.3 is a translation around the same ones. */
import { eventToLegacy, taskToLegacy } from "../../../protocol/a2a/legacy.ts";
import {
  pushIdsFromLegacy,
  pushToLegacy,
  sendFromLegacy,
  setPushFromLegacy,
} from "../../../protocol/a2a/legacy-requests.ts";
import type { JsonObject } from "../../../protocol/json.ts";
import { extendedCard } from "../cards.ts";
import type { A2aOperation, OperationCall } from "./call.ts";
import { sendMessage, sendStreamingMessage, subscribeToTask } from "./messages.ts";
import { createPushConfig, deletePushConfig, getPushConfig, listPushConfigs } from "./push-configs.ts";
import { cancelTask, getTask, listTasks } from "./tasks.ts";

const getExtendedCard: A2aOperation = (call) => extendedCard(call, call.agent, call.version);

export const OPERATIONS = {
  SendMessage: sendMessage,
  SendStreamingMessage: sendStreamingMessage,
  GetTask: getTask,
  ListTasks: listTasks,
  CancelTask: cancelTask,
  SubscribeToTask: subscribeToTask,
  CreateTaskPushNotificationConfig: createPushConfig,
  GetTaskPushNotificationConfig: getPushConfig,
  ListTaskPushNotificationConfigs: listPushConfigs,
  DeleteTaskPushNotificationConfig: deletePushConfig,
  GetExtendedAgentCard: getExtendedCard,
} satisfies Record<string, A2aOperation>;

const unchanged = (params: JsonObject) => params;

export const LEGACY_OPERATIONS = {
  "message/send": translated(sendFromLegacy, sendMessage, eventToLegacy),
  "message/stream": translated(sendFromLegacy, sendStreamingMessage, (feed) => feed.map(eventToLegacy)),
  "tasks/get": translated(unchanged, getTask, taskToLegacy),
  "tasks/cancel": translated(unchanged, cancelTask, taskToLegacy),
  "tasks/resubscribe": translated(unchanged, subscribeToTask, (feed) => feed.map(eventToLegacy)),
  "tasks/pushNotificationConfig/set": translated(setPushFromLegacy, createPushConfig, pushToLegacy),
  "tasks/pushNotificationConfig/get": translated(pushIdsFromLegacy, getPushConfig, pushToLegacy),
  "tasks/pushNotificationConfig/list": translated(pushIdsFromLegacy, listPushConfigs, ({ configs }) =>
    configs.map(pushToLegacy),
  ),
  "tasks/pushNotificationConfig/delete": translated(pushIdsFromLegacy, deletePushConfig, () => null),
  "agent/getAuthenticatedExtendedCard": getExtendedCard,
} satisfies Record<string, A2aOperation>;

function translated<T>(
  read: (params: JsonObject) => JsonObject,
  operation: (call: OperationCall) => Promise<T>,
  write: (result: T) => unknown,
): A2aOperation {
  return async (call) => write(await operation({ ...call, params: read(call.params) }));
}
