import type { Wanted } from "../../protocol/inbox/wire.ts";
import type { InboxStore, Patience } from "./store.ts";

/**
 * How sealed handles reach an inbox's workers. The store stays the truth: a transport may repeat a handle, since only
 * a claim at the store gives the work. One that leaves the gateway has its outbox in the store's `changes`.
 */
export interface MessageTransport {
  /** Sends the handle of a reserved item on its way, durably. It is called once the handoff is on record, at least once. */
  publish(id: string): Promise<void>;
  /** Whether a claim is worth trying, as soon as it is. */
  arrival(wanted: Wanted, patience: Patience): Promise<boolean>;
}

/** The store itself is the queue, and workers wait at the gateway. */
export function embeddedTransport(store: InboxStore): MessageTransport {
  return {
    publish: (id) => store.offer(id),
    arrival: (wanted, patience) => store.hasWork(wanted, patience),
  };
}
