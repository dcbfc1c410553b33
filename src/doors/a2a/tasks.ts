/** The operations on a caller's tasks as they stand. */

import type { Task } from "../../../protocol/a2a/model.ts";
import { listTasksRequest, taskRequest } from "../../../protocol/a2a/requests.ts";
import { WaybillError } from "../../../protocol/errors.ts";
import { PAGE_TOKEN, pageTokenOf, positionOf } from "../http/page-token.ts";
import { agentOf, callerOf } from "../http/request-context.ts";
import { type Call, paramsOf } from "./call.ts";

export async function getTask(call: Call): Promise<Task> {
  const { tasks } = call.visit.core;
  const request = paramsOf(call, taskRequest);
  return tasks.show(await tasks.get(callerOf(call.visit), request.id), request);
}

export async function cancelTask(call: Call): Promise<Task> {
  const { tasks } = call.visit.core;
  return tasks.show(await tasks.cancel(callerOf(call.visit), paramsOf(call, taskRequest).id));
}

export async function listTasks(call: Call) {
  const { visit } = call;
  const { tasks } = visit.core;
  const request = paramsOf(call, listTasksRequest);
  const { pageSize = 50, pageToken, includeArtifacts } = request;
  if (pageToken !== undefined && !PAGE_TOKEN.test(pageToken)) throw unknownPage();
  const page = await tasks.list(callerOf(visit), {
    agent: agentOf(visit),
    contextId: request.contextId,
    state: request.status,
    updatedSince: request.statusTimestampAfter,
    after: pageToken === undefined ? undefined : positionOf(pageToken),
    limit: pageSize,
  });
  const shown = await Promise.all(page.tasks.map((task) => tasks.show(task, request)));
  return {
    tasks: shown.map(({ artifacts = [], ...task }) => (includeArtifacts ? { ...task, artifacts } : task)),
    nextPageToken: pageTokenOf(page.next) ?? "",
    pageSize,
    totalSize: page.total,
  };
}

export function unknownPage(): WaybillError {
  return new WaybillError("INVALID_PARAMS", "The pageToken is not one of ours. Send the last page's nextPageToken.");
}
