import { boardPath } from "../../../protocol/board-keys.ts";
import type { JsonObject } from "../../../protocol/json.ts";
import type { Reference } from "../../board/references.ts";
import type { Tickets } from "./tickets.ts";

/** The name under which a ticket records what it opens. */
export function ticketSubjectOf(reference: { key: string; version: number } | { task: string }): string {
  return "task" in reference ? `task:${reference.task}` : `board:${reference.version}:${reference.key}`;
}

/** A reference as an agent finds it in `context.refs`, with a URL that opens it while the handoff is open. */
export function refOf(reference: Reference, tickets: Tickets): JsonObject {
  const path =
    "task" in reference
      ? `/a2a/tasks/${reference.task}:subscribe?`
      : `${boardPath(reference.key)}?version=${reference.version}&`;
  return { ...reference, url: tickets.urlFor(ticketSubjectOf(reference), path) };
}
