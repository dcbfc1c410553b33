import type { ForeignCard } from "../../protocol/a2a/card.ts";
import type { Message } from "../../protocol/a2a/model.ts";
import { hasCode } from "../../protocol/errors.ts";
import { EXTENSION_URI, KEY, MCP_KEY } from "../../protocol/metadata.ts";
import type { Sealed } from "../../src/agents/agent.ts";
import type { Report } from "../../src/boundary/report.ts";
import { type A2aExchange, isNotUnderstood } from "./client.ts";
import type { Discovery } from "./discovery.ts";
import type { RemoteTask } from "./remote-task.ts";

/** Sends one turn of a task, in the way that tells us the agent's id for it soonest. */
export async function* takeTurn(
  { card, client }: Discovery,
  handoff: Sealed,
  { task, signal, behalf }: A2aExchange & { task: RemoteTask },
): AsyncGenerator<Report> {
  const extensions = sharedExtensions(card, handoff);
  const exchange = { signal, behalf, extensions };
  const message = messageFor(card, handoff, extensions);
  const sending = { message, acceptedOutputModes: handoff.acceptedOutputModes };

  if (card.capabilities?.streaming) {
    try {
      return yield* task.follow(client.results({ name: "stream", ...sending, waits: true }, exchange));
    } catch (error) {
      if (!deniesStreaming(error)) throw error;
    }
  }

  // If polling can't tell the old question from a new one, send a blocking request instead.
  const waits = task.hasAnonymousQuestion;
  if (waits) task.forgetQuestion();
  yield* task.follow(client.results({ name: "send", ...sending, waits }, exchange));
  if (task.isSettled || task.id === undefined) return;
  try {
    // The SDKs return a task's first state, however soon it ended. One read saves the wait for the first poll.
    yield* task.follow(client.results({ name: "get", id: task.id }, exchange));
  } catch {
    // The agent may not have stored the task yet. A lasting error will recur at the first poll.
  }
}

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

/** The extensions to activate: ours and the caller's, as far as the agent has them. */
function sharedExtensions(card: ForeignCard, { extensions = [] }: Sealed): string[] {
  const wanted = new Set([EXTENSION_URI, ...extensions]);
  const offered = card.capabilities?.extensions.map(({ uri }) => uri) ?? [];
  return offered.filter((uri) => wanted.has(uri) && /^[!-~]+$/.test(uri));
}

function messageFor(card: ForeignCard, handoff: Sealed, shared: string[]): Message {
  const { messageId, parts, metadata, extensions, skill, remote } = handoff;
  return {
    messageId,
    taskId: remote?.taskId,
    contextId: remote?.contextId,
    role: "ROLE_USER",
    parts,
    metadata: {
      ...metadata,
      // If the card lists no skills, we made up the skill's id, and the agent doesn't know it.
      [KEY.skill]: card.skills.length === 0 ? undefined : skill?.id,
      [MCP_KEY]: shared.includes(EXTENSION_URI) ? metadata[MCP_KEY] : undefined,
    },
    extensions,
  };
}

/** Whether the agent can't stream, despite its card. The SDKs also raise `UNSUPPORTED_OPERATION` mid-task. */
function deniesStreaming(error: unknown): boolean {
  if (isNotUnderstood(error)) return true;
  const isUnsupported = hasCode(error, "AGENT_ERROR") && error.reason === "UNSUPPORTED_OPERATION";
  return isUnsupported && /streaming (is )?not supported/i.test(error.message);
}
