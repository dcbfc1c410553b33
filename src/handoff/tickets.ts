/** A ticket opens one blob to whoever holds the handle, for as long as the handoff is open. */
import { STATE } from "../../protocol/a2a/model.ts";
import type { Store } from "../tasks/store.ts";
import type { TaskRecord } from "../tasks/task.ts";

/** Adds a ticket for a blob to a handoff's, and gives the URL that carries it. */
export function ticketUrl(
  { task, number, tickets }: { task: TaskRecord; number: number; tickets: Record<string, string> },
  sha256: string,
): string {
  const secret = crypto.randomUUID();
  tickets[secret] = sha256;
  return `${task.issuer}/blobs/${sha256}?ticket=${task.id}.${number}.${secret}`;
}

/** The owner of the blob that a ticket opens, if it still opens this one. */
export async function redeem(store: Store, ticket: string, sha256: string): Promise<string | undefined> {
  const [, task, number, secret] = /^([\w-]+)\.(\d{1,9})\.([\w-]+)$/.exec(ticket) ?? [];
  const handoff = task && (await store.handoff(task, Number(number)));
  return handoff && secret && handoff.outcome === STATE.working && handoff.tickets[secret] === sha256
    ? handoff.owner
    : undefined;
}
