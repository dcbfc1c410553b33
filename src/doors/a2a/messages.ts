/** The operations that send a message or stream a task's updates. */
import type { StreamResponse } from "../../../protocol/a2a/legacy.ts";
import { isSettled } from "../../../protocol/a2a/model.ts";
import { sendMessageRequest, taskRequest } from "../../../protocol/a2a/requests.ts";
import { notesOn } from "../../../protocol/a2a/send-fields.ts";
import { WaybillError } from "../../../protocol/errors.ts";
import { pick } from "../../../protocol/json.ts";
import { KEY, MCP_KEY, withoutOurKeys } from "../../../protocol/metadata.ts";
import { withoutContext } from "../../io/trace-context.ts";
import { lockTarget } from "../../reporting/push/targets.ts";
import type { TaskRecord } from "../../tasks/task.ts";
import type { ViewOptions } from "../../tasks/view.ts";
import type { Watch } from "../../tasks/watch.ts";
import { onHangUp } from "../http/request-context.ts";
import { whileLoggedIn } from "../http/revocation.ts";
import { type OperationCall, paramsOf } from "./call.ts";
import { askedExtensions } from "./extension-header.ts";
import { settleExtensions } from "./extensions.ts";
import { Feed } from "./feed.ts";

export async function sendMessage(call: OperationCall): Promise<StreamResponse> {
  const { watch, configuration } = await submit(call);
  if (configuration.returnImmediately) watch.close();
  const task = await whileLoggedIn(call.request, watch.settled(), () => watch.close());
  await settleExtensions(call, task);
  return replyOf(call, task, configuration);
}

export async function sendStreamingMessage(call: OperationCall): Promise<Feed<StreamResponse>> {
  const { watch, configuration } = await submit(call);
  // A repeated message may find its turn over already.
  if (isSettled(watch.task.status.state)) watch.close();
  await settleExtensions(call, watch.task).catch((error: unknown) => {
    watch.close();
    throw error;
  });
  return feedOf(call, watch, configuration);
}

/** On a task that waits for its caller, the stream stays open for the next turn. */
export async function subscribeToTask(call: OperationCall): Promise<Feed<StreamResponse>> {
  const watch = await call.services.tasks.watch(call.caller, paramsOf(call, taskRequest).id);
  // Refusing is a rule of 1.0. A 0.3 client that reconnects just too late expects the task as it ended.
  if (watch.task.phase === "ended" && call.version === "1.0") {
    throw new WaybillError(
      "UNSUPPORTED_OPERATION",
      "The task has ended, so there is nothing to follow. Get it instead.",
    );
  }
  closeOnLeaving(call, watch);
  return feedOf(call, watch, {});
}

async function submit(call: OperationCall) {
  const { version, caller, base, trace, agent, hold } = call;
  const { message, configuration = {}, metadata } = paramsOf(call, sendMessageRequest);
  const push = configuration.taskPushNotificationConfig;
  const activate = askedExtensions(call.request);
  // The keys that are meant for us count the same at either level, and we write our own into the message.
  const request = pick(withoutContext(withoutOurKeys(metadata)), (key) => key !== MCP_KEY);
  const skill = message.metadata?.[KEY.skill] ?? metadata?.[KEY.skill];
  call.request.subject = typeof skill === "string" ? skill : agent;
  const watch = await call.services.tasks.send({
    caller,
    base,
    trace,
    agent,
    hold,
    messageId: message.messageId,
    contextId: message.contextId,
    taskId: message.taskId,
    parts: message.parts,
    metadata: metadata ? { ...metadata, ...message.metadata } : message.metadata,
    extensions: message.extensions,
    acceptedOutputModes: configuration.acceptedOutputModes,
    a2a: {
      ...notesOn({ request, message: message.metadata }),
      activate: activate.length > 0 ? activate : undefined,
      referenceTaskIds: message.referenceTaskIds,
    },
    push: push && (await lockTarget(call.services, push, version)),
  });
  closeOnLeaving(call, watch);
  return { watch, configuration };
}

/** When the caller disconnects, the watch closes and the task continues (§3.5.2). */
function closeOnLeaving({ request }: OperationCall, watch: Watch): void {
  onHangUp(request, () => watch.close());
}

/** The task, or the bare message that its agent answered with. */
async function replyOf({ services }: OperationCall, record: TaskRecord, options: ViewOptions): Promise<StreamResponse> {
  const task = await services.tasks.show(record, options);
  const reply = record.direct && task.status.message;
  return reply ? { message: { ...reply, metadata: { ...reply.metadata, ...task.metadata } } } : { task };
}

/** Streams the task's current state, then its updates until it ends or needs input. */
function feedOf(call: OperationCall, watch: Watch, options: ViewOptions): Feed<StreamResponse> {
  const events = async function* () {
    try {
      yield await replyOf(call, watch.task, options);
      for await (const step of watch) {
        yield await call.services.tasks.showStep(step);
        if ("status" in step.update && isSettled(step.update.status.state)) return;
      }
    } finally {
      watch.close();
    }
  };
  return new Feed(events(), () => watch.close());
}
