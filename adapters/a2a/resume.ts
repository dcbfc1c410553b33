import { isSettled } from "../../protocol/a2a/model.ts";
import type { AgentEvent } from "../../protocol/a2a/replies.ts";
import { hasCode } from "../../protocol/errors.ts";
import type { Report } from "../../src/boundary/report.ts";
import type { A2aExchange } from "./client.ts";
import type { Discovery } from "./discovery.ts";
import type { RemoteTask } from "./remote-task.ts";

/**
 * Reads a task, and follows it on if the agent streams. Reading comes first because a finished task
 * can't be subscribed to, and a subscription in 0.3 need not open with the task.
 */
export async function* rejoin(
  { card, client }: Discovery,
  id: string,
  { task, signal, behalf }: A2aExchange & { task: RemoteTask },
): AsyncGenerator<Report> {
  const read = () => task.follow(client.events({ name: "get", id }, { signal, behalf }));
  yield* read();
  if (task.isSettled || !card.capabilities?.streaming) return;
  try {
    yield* task.follow(unlessPartial(client.events({ name: "subscribe", id }, { signal, behalf })));
  } catch (error) {
    // The task has ended meanwhile, or the agent takes no subscriptions.
    if (signal.aborted || hasCode(error, "REPLY_TOO_LARGE")) throw error;
  }
  if (!task.isSettled) yield* read();
}

/** Without a snapshot, pieces may have been missed. So the end of such a stream is left for a read to bring. */
async function* unlessPartial(events: AsyncIterable<AgentEvent>): AsyncGenerator<AgentEvent> {
  let isWhole = false;
  for await (const event of events) {
    isWhole ||= event.task !== undefined;
    if (!isWhole && event.statusUpdate && isSettled(event.statusUpdate.status.state)) return;
    yield event;
  }
}
