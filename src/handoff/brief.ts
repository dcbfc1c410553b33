/** How the work of earlier agents reaches the next one. */
import { type Part, STATE } from "../../protocol/a2a/model.ts";
import { KEY } from "../../protocol/metadata.ts";
import type { Content } from "../boundary/boundary.ts";
import type { TaskRecord } from "../tasks/task.ts";

/** What one agent made. */
export interface Result {
  /** The agent, or the name of its step. */
  source: string;
  parts: Part[];
}

/** A task's output: its artifacts, and its closing message where that holds the only text. Never its progress. */
export function outputOf({ artifacts, status }: Pick<TaskRecord, "artifacts" | "status">): Part[] {
  const made = artifacts.flatMap(({ parts }) => parts);
  const hasText = made.some(({ text }) => text !== undefined);
  return hasText || status.state !== STATE.completed ? made : [...made, ...(status.message?.parts ?? [])];
}

/**
 * A request with the results so far. An agent that knows us reads them from the brief. Any other gets them as
 * plain parts after the request's, each run of them under a line that names its source.
 */
export function withResults<T extends Content>(request: T, results: readonly Result[]): T {
  if (results.length === 0) return request;
  const parts = results.flatMap(({ source, parts }) =>
    [{ text: `Result from ${source}:` }, ...parts].map(
      (part: Part): Part => ({ ...part, metadata: { ...part.metadata, [KEY.source]: source } }),
    ),
  );
  const earlier = request.context?.results ?? [];
  const context = { ...request.context, results: [earlier, results].flat() };
  return { ...request, parts: [...request.parts, ...parts], context };
}
