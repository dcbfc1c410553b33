/** A task as its stream tells it. A stream that breaks is opened again, so a restart only pauses it. */
import { useEffect, useState } from "preact/hooks";
import {
  type ArtifactChunk,
  isSettled,
  isTerminal,
  type Message,
  type Part,
  STATE,
  type Task,
  type TaskStatus,
} from "../../../../../protocol/a2a/model.ts";
import { type JsonObject, valueAt } from "../../../../../protocol/json.ts";
import { KEY } from "../../../../../protocol/metadata.ts";
import { sleep } from "../../../../../protocol/timers.ts";
import { path } from "../address.ts";
import { hasStatus, stream } from "./api.ts";
import { refresh } from "./resource.ts";

const MAX_PROGRESS = 100;
const RECONNECT_MS = 1000;

export interface TaskEvent {
  task?: Task;
  message?: Message;
  statusUpdate?: { status: TaskStatus; metadata?: JsonObject };
  artifactUpdate?: ArtifactChunk;
  error?: { message: string };
}

export interface Feed {
  status?: TaskStatus;
  metadata?: JsonObject;
  /** What the agent has said while at work. The gateway keeps only the latest. */
  progress: Message[];
  artifacts: ReadonlyMap<string, { name?: string; parts: Part[] }>;
}

/** The stream of the request that began a task. It misses nothing that the task says at its start. */
export interface Begun {
  id: string;
  first: TaskEvent;
  rest: AsyncIterable<TaskEvent>;
  abort(): void;
}

/** Sends a message, and resolves once the gateway has taken it. */
export async function beginTask(agent: string, message: object, timeout: number): Promise<Begun> {
  const left = new AbortController();
  const timer = setTimeout(() => left.abort(), timeout);
  const rest = stream<TaskEvent>(path`agents/${agent}/a2a/message:stream`, left.signal, { message });
  const first: TaskEvent = (await rest.next().finally(() => clearTimeout(timer))).value ?? {};
  const id = first.task?.id ?? valueAt(first.message?.metadata, [KEY.task, "id"]);
  if (typeof id !== "string") throw new Error(first.error?.message ?? "The gateway named no task.");
  return { id, first, rest, abort: () => left.abort() };
}

export function useFeed(id: string, begun?: Begun): Feed {
  const [feed, setFeed] = useState<Feed>({ progress: [], artifacts: new Map() });
  useEffect(() => {
    const left = new AbortController();
    let latest = feed;
    const take = (event: TaskEvent) => {
      const before = latest.status?.state;
      latest = withEvent(latest, event);
      setFeed(latest);
      if (before !== undefined && before !== latest.status?.state) refresh();
    };
    const follow = async (events: AsyncIterable<TaskEvent> | undefined) => {
      while (!left.signal.aborted && !(latest.status && isTerminal(latest.status.state))) {
        try {
          for await (const event of events ?? watch(id, left.signal)) take(event);
        } catch (error) {
          if (hasStatus(error, 401, 403, 404)) return;
        }
        if (!events) await sleep(RECONNECT_MS);
        events = undefined;
      }
    };
    if (begun) take(begun.first);
    void follow(begun?.rest);
    return () => {
      left.abort();
      begun?.abort();
    };
  }, [id]);
  return feed;
}

/** A browser has only six connections to a host, so a tab that nobody sees gives its own back. */
async function* watch(id: string, signal: AbortSignal): AsyncGenerator<TaskEvent> {
  if (document.hidden) return;
  const ended = new AbortController();
  document.addEventListener("visibilitychange", () => ended.abort(), { signal: ended.signal });
  try {
    yield* stream<TaskEvent>(path`admin/tasks/${id}/events`, AbortSignal.any([signal, ended.signal]));
  } finally {
    ended.abort();
  }
}

function withEvent(feed: Feed, { task, message, statusUpdate, artifactUpdate }: TaskEvent): Feed {
  if (artifactUpdate) return withChunk(feed, artifactUpdate);
  const reply = message && { status: { state: STATE.completed, message, timestamp: "" }, metadata: message.metadata };
  const { status, metadata = feed.metadata } = task ?? statusUpdate ?? reply ?? {};
  if (!status) return feed;
  const isNews = !isSettled(status.state) && status.message?.messageId !== feed.progress.at(-1)?.messageId;
  return {
    status,
    metadata,
    progress: isNews && status.message ? [...feed.progress, status.message].slice(-MAX_PROGRESS) : feed.progress,
    artifacts: task ? new Map(task.artifacts?.map((artifact) => [artifact.artifactId, artifact])) : feed.artifacts,
  };
}

/** Text that arrives in pieces is joined into one part. */
function withChunk(feed: Feed, { artifact, append }: ArtifactChunk): Feed {
  const known = append ? feed.artifacts.get(artifact.artifactId) : undefined;
  const [last, [next, ...rest]] = [known?.parts.at(-1), artifact.parts];
  const earlier = known?.parts ?? [];
  const parts =
    last?.text !== undefined && next?.text !== undefined
      ? [...earlier.slice(0, -1), { ...last, text: last.text + next.text }, ...rest]
      : [...earlier, ...artifact.parts];
  const name = artifact.name ?? known?.name;
  return { ...feed, artifacts: new Map(feed.artifacts).set(artifact.artifactId, { name, parts }) };
}
