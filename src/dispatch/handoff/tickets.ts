import { STATE } from "../../../protocol/a2a/model.ts";
import { boardPath } from "../../../protocol/board-keys.ts";
import type { JsonObject } from "../../../protocol/json.ts";
import type { Reference } from "../../board/references.ts";
import type { TaskStore } from "../../tasks/store.ts";
import type { TaskRecord } from "../../tasks/task.ts";

/** The tickets of one handoff. Each opens one thing to whoever holds the handle, while the handoff is open. */
export class Tickets {
  /** What each opens: a blob's digest, or a reference's `ticketSubjectOf`. */
  readonly issued: Record<string, string> = {};
  readonly #task: TaskRecord;
  readonly #number: number;

  constructor(task: TaskRecord, number: number) {
    this.#task = task;
    this.#number = number;
  }

  /** Issues a ticket for a thing, and returns the URL that carries it. `path` ends in `?` or `&`. */
  urlFor(thing: string, path: string): string {
    const secret = crypto.randomUUID();
    this.issued[secret] = thing;
    return `${this.#task.issuer}${path}ticket=${this.#task.id}.${this.#number}.${secret}`;
  }
}

/** The owner of the handoff that a ticket belongs to, if it still opens this thing. */
export async function redeem(store: TaskStore, ticket: string, thing: string): Promise<string | undefined> {
  const [, task, number, secret] = /^([\w-]+)\.(\d{1,9})\.([\w-]+)$/.exec(ticket) ?? [];
  const handoff = task && (await store.handoff(task, Number(number)));
  return handoff && secret && handoff.outcome === STATE.working && handoff.tickets[secret] === thing
    ? handoff.owner
    : undefined;
}

/** The name under which a ticket records what it opens. */
export function ticketSubjectOf(reference: { key: string; version: number } | { task: string }): string {
  return "task" in reference ? `task:${reference.task}` : `board:${reference.version}:${reference.key}`;
}

/** A reference as an agent finds it in `context.refs`, with a URL that opens it while the handoff is open. */
export function withTicket(reference: Reference, tickets: Tickets): JsonObject {
  const path =
    "task" in reference
      ? `/a2a/tasks/${reference.task}:subscribe?`
      : `${boardPath(reference.key)}?version=${reference.version}&`;
  return { ...reference, url: tickets.urlFor(ticketSubjectOf(reference), path) };
}
