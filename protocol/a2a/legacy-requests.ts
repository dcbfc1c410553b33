/** Converts A2A 0.3 request parameters to 1.0 without validating them, and push configs back to 0.3. */
import { isObject, type JsonObject } from "../json.ts";
import { messageFromLegacy } from "./legacy.ts";
import type { PushConfig } from "./requests.ts";

/** In 0.3 a task's push config needs no id, and setting it again replaces it. */
const ONLY_CONFIG = "default";

export function sendFromLegacy({ message, configuration, metadata }: JsonObject): JsonObject {
  return { message: messageFromLegacy(message), configuration: configurationFromLegacy(configuration), metadata };
}

function configurationFromLegacy(configuration: unknown): unknown {
  if (!isObject(configuration)) return configuration;
  const { blocking, pushNotificationConfig: config, ...rest } = configuration;
  return {
    ...rest,
    returnImmediately: blocking === false,
    taskPushNotificationConfig: isObject(config) ? pushFromLegacy(config) : config,
  };
}

export function setPushFromLegacy({ taskId, pushNotificationConfig: config }: JsonObject): JsonObject {
  return { ...(isObject(config) && pushFromLegacy(config)), taskId };
}

export function pushIdsFromLegacy({ id, pushNotificationConfigId }: JsonObject): JsonObject {
  return { taskId: id, id: pushNotificationConfigId || ONLY_CONFIG };
}

function pushFromLegacy({ id, url, token, authentication }: JsonObject): JsonObject {
  const config = { id: id || ONLY_CONFIG, url, token, authentication };
  if (!isObject(authentication) || !Array.isArray(authentication.schemes)) return config;
  return { ...config, authentication: { scheme: authentication.schemes[0], credentials: authentication.credentials } };
}

export function pushToLegacy({ taskId, authentication, ...config }: PushConfig & { taskId: string }): JsonObject {
  const schemes = authentication?.scheme ? [authentication.scheme] : [];
  return { taskId, pushNotificationConfig: { ...config, authentication: authentication && { schemes } } };
}
