/** A2A's extensions are between a caller and an agent. We pass on what the one asks for, and what the other confirms. */
import { STATE, textOf } from "../../../protocol/a2a/model.ts";
import { WaybillError } from "../../../protocol/errors.ts";
import { backoff, sleepUnlessAborted } from "../../../protocol/timers.ts";
import { PAYLOADS } from "../../tasks/store.ts";
import { canResume, isRunning, type TaskRecord, targetOf } from "../../tasks/task.ts";
import type { OperationCall } from "./call.ts";
import { askedExtensions, confirmExtensions } from "./extension-header.ts";

/** How long the headers of a reply wait for those of the agent's, and how often they look. */
const MAX_WAIT_MS = 2000;
const LOOK_MS = { least: 5, most: 100 };

/** Takes the agent's word on extensions for the reply to a send. It throws if the agent insists on one. */
export async function settleExtensions(call: OperationCall, sent: TaskRecord): Promise<void> {
  const { request, services, caller } = call;
  const matters = mayMatter(call, sent);
  let task = sent;
  if (matters) {
    const { signal } = request.c.req.raw;
    const until = Date.now() + MAX_WAIT_MS;
    for (let looks = 0; isUnheard(task) && Date.now() < until && !signal.aborted; looks++) {
      await sleepUnlessAborted(backoff(looks, LOOK_MS), signal);
      task = await services.tasks.get(caller, task.id, { omit: PAYLOADS });
    }
  }
  if (matters && task.status.state === STATE.failed && task.error?.reason === "EXTENSION_SUPPORT_REQUIRED") {
    const said = textOf(services.tasks.visible(task).status.message?.parts ?? []);
    throw new WaybillError("EXTENSION_SUPPORT_REQUIRED", `${said} Name the extension in the A2A-Extensions header.`);
  }
  const echo = task.phase === "queued" ? undefined : task.handoff?.remote?.extensions;
  if (echo) confirmExtensions(request, echo);
}

/** Whether the agent has yet to answer the task's latest turn. */
function isUnheard(task: TaskRecord): boolean {
  return task.phase === "queued" || (isRunning(task) && !canResume(task));
}

/** Whether the agent's card has an extension that the caller asks for, or that it requires. */
function mayMatter({ request, services }: OperationCall, task: TaskRecord): boolean {
  const offered = services.directory.catalog.get(targetOf(task).agent)?.profile?.extensions;
  const asked = offered ? askedExtensions(request) : [];
  return offered?.some(({ uri, required }) => required || asked.includes(uri)) ?? false;
}
