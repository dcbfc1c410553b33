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
  const read = () => task.follow(client.results({ name: "get", id }, { signal, behalf }));
  yield* read();
  if (task.isSettled || !card.capabilities?.streaming) return;
  try {
    yield* task.follow(client.results({ name: "subscribe", id }, { signal, behalf }), { isSubscription: true });
  } catch (error) {
    // The task has ended meanwhile, or the agent takes no subscriptions.
    if (signal.aborted || hasCode(error, "REPLY_TOO_LARGE")) throw error;
  }
  if (!task.isSettled) yield* read();
}
