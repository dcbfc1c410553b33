/** The operations on a task's push targets. */
import { createPushConfigRequest, listPushConfigsRequest, pushConfigRequest } from "../../../protocol/a2a/requests.ts";
import { WaybillError } from "../../../protocol/errors.ts";
import { lockTarget, unlockTarget } from "../../reporting/push/targets.ts";
import type { PushTarget } from "../../tasks/task.ts";
import { callerOf, type RequestContext } from "../http/request-context.ts";
import { type OperationCall, paramsOf } from "./call.ts";
import { unknownPage } from "./tasks.ts";

export async function createPushConfig(call: OperationCall) {
  const { request, version } = call;
  const { taskId, ...config } = paramsOf(call, createPushConfigRequest);
  const target = await lockTarget(request.core, config, version);
  await request.core.tasks.setPush(callerOf(request), taskId, target.id, target);
  return show(request, taskId, target);
}

export async function getPushConfig(call: OperationCall) {
  const { taskId, id } = paramsOf(call, pushConfigRequest);
  const target = (await targetsOf(call.request, taskId)).find((other) => other.id === id);
  // A2A has no error of its own for a missing config (§3.1.8).
  if (!target) throw new WaybillError("TASK_NOT_FOUND", "The task has no such push config. List them to see its own.");
  return show(call.request, taskId, target);
}

export async function listPushConfigs(call: OperationCall) {
  const { taskId, pageSize, pageToken } = paramsOf(call, listPushConfigsRequest);
  const targets = await targetsOf(call.request, taskId);
  const start = pageToken === undefined ? 0 : targets.findIndex(({ id }) => id === pageToken);
  if (start < 0) throw unknownPage();
  const end = start + (pageSize || targets.length);
  const configs = await Promise.all(targets.slice(start, end).map((target) => show(call.request, taskId, target)));
  return { configs, nextPageToken: targets[end]?.id ?? "" };
}

export async function deletePushConfig(call: OperationCall) {
  const { taskId, id } = paramsOf(call, pushConfigRequest);
  await call.request.core.tasks.setPush(callerOf(call.request), taskId, id);
  return {};
}

async function targetsOf(request: RequestContext, taskId: string): Promise<PushTarget[]> {
  return (await request.core.tasks.get(callerOf(request), taskId)).push ?? [];
}

/** Credentials go in and never come back out. */
async function show({ core }: RequestContext, taskId: string, target: PushTarget) {
  const { url, token, authentication } = await unlockTarget(core.keyring.vault, target);
  return { id: target.id, taskId, url, token, authentication: authentication && { scheme: authentication.scheme } };
}
