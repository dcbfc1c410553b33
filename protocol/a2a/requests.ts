/** The parameters of A2A 1.0's operations. Fields that we don't use, such as `tenant`, are dropped. */
import * as z from "zod";
import { boundedList, hasFewMembers, isObject, metadataObject } from "../json.ts";
import { callersId, MAX_PARTS, messageSchema, partSchema, STATE, STATES_BY_NUMBER } from "./model.ts";
import { protoBool, protoEnum, protoFields, protoInt, protoMessage, protoString } from "./proto-json.ts";

/** Of extensions, output modes or tasks that a message refers to. */
const MAX_NAMES = 1000;

const names = boundedList(z.array(z.string()), MAX_NAMES).optional();
const id = callersId.min(1);
const optionalId = protoString(id);
const historyLength = protoInt(z.int().min(0));

/** `data` may be any JSON value, so `data: null` is kept in a part that has no other content. */
const part = z.preprocess((value, context) => {
  if (!hasFewMembers(value, context)) return value;
  const fields = protoFields(value);
  const isNullData = isObject(value) && value.data === null && (value.text ?? value.raw ?? value.url ?? null) === null;
  return isNullData && isObject(fields) ? { ...fields, data: null } : fields;
}, partSchema);

const message = protoMessage({
  ...messageSchema.shape,
  messageId: id,
  contextId: optionalId,
  taskId: optionalId,
  role: protoEnum(["ROLE_USER", "ROLE_AGENT"], messageSchema.shape.role),
  parts: boundedList(z.array(part).min(1, "a message needs at least one part"), MAX_PARTS),
  metadata: metadataObject.optional(),
  extensions: names,
  referenceTaskIds: names,
});

const headerValue = protoString(
  z
    .string()
    .max(8192)
    .regex(/^[ -~]+$/, "expected printable ASCII"),
);

const pushFields = {
  id: optionalId,
  url: z.string().max(8192),
  token: headerValue,
  authentication: protoMessage({
    scheme: protoString(z.string().regex(/^[\w.+-]{1,64}$/, "expected an HTTP scheme, such as Bearer")),
    credentials: headerValue,
  }).optional(),
};

const pushConfig = protoMessage(pushFields);

export type PushConfig = z.infer<typeof pushConfig>;

export const sendMessageRequest = protoMessage({
  message,
  configuration: protoMessage({
    acceptedOutputModes: names,
    taskPushNotificationConfig: pushConfig.optional(),
    historyLength,
    returnImmediately: protoBool,
  }).optional(),
  metadata: metadataObject.optional(),
});

export const taskRequest = protoMessage({ id, historyLength });

export const listTasksRequest = protoMessage({
  contextId: optionalId,
  status: protoEnum(STATES_BY_NUMBER, z.enum(STATE).optional()).optional(),
  pageSize: protoInt(z.int().min(1).max(100)),
  pageToken: protoString(),
  historyLength,
  statusTimestampAfter: z.iso.datetime({ offset: true }).transform(Date.parse).optional(),
  includeArtifacts: protoBool,
});

export const createPushConfigRequest = protoMessage({ taskId: id, ...pushFields });

export const pushConfigRequest = protoMessage({ taskId: id, id });

export const listPushConfigsRequest = protoMessage({
  taskId: id,
  pageSize: protoInt(z.int().min(0)),
  pageToken: protoString(),
});
