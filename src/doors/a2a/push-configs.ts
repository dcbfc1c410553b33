/** The operations on a task's push targets. */
import { createPushConfigRequest, listPushConfigsRequest, pushConfigRequest } from "../../../protocol/a2a/requests.ts";
import { WaybillError } from "../../../protocol/errors.ts";
import { lockTarget, unlockTarget } from "../../reporting/push/targets.ts";
import type { PushTarget } from "../../tasks/task.ts";
import { callerOf, type Visit } from "../http/request-context.ts";
import { type Call, paramsOf } from "./call.ts";
import { unknownPage } from "./tasks.ts";

export async function createPushConfig(call: Call) {
  const { visit, version } = call;
  const { taskId, ...config } = paramsOf(call, createPushConfigRequest);
  const target = await lockTarget(visit.core, config, version);
  await visit.core.tasks.setPush(callerOf(visit), taskId, target.id, target);
  return show(visit, taskId, target);
}

export async function getPushConfig(call: Call) {
  const { taskId, id } = paramsOf(call, pushConfigRequest);
  const target = (await targetsOf(call.visit, taskId)).find((other) => other.id === id);
  // A2A has no error of its own for a missing config (§3.1.8).
  if (!target) throw new WaybillError("TASK_NOT_FOUND", "The task has no such push config. List them to see its own.");
  return show(call.visit, taskId, target);
}

export async function listPushConfigs(call: Call) {
  const { taskId, pageSize, pageToken } = paramsOf(call, listPushConfigsRequest);
  const targets = await targetsOf(call.visit, taskId);
  const start = pageToken === undefined ? 0 : targets.findIndex(({ id }) => id === pageToken);
  if (start < 0) throw unknownPage();
  const end = start + (pageSize || targets.length);
  const configs = await Promise.all(targets.slice(start, end).map((target) => show(call.visit, taskId, target)));
  return { configs, nextPageToken: targets[end]?.id ?? "" };
}

export async function deletePushConfig(call: Call) {
  const { taskId, id } = paramsOf(call, pushConfigRequest);
  await call.visit.core.tasks.setPush(callerOf(call.visit), taskId, id);
  return {};
}

async function targetsOf(visit: Visit, taskId: string): Promise<PushTarget[]> {
  return (await visit.core.tasks.get(callerOf(visit), taskId)).push ?? [];
}

/** Credentials go in and never come back out. */
async function show({ core }: Visit, taskId: string, target: PushTarget) {
  const { url, token, authentication } = await unlockTarget(core.keyring.vault, target);
  return { id: target.id, taskId, url, token, authentication: authentication && { scheme: authentication.scheme } };
}
