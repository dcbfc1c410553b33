import type { Wanted } from "../../../protocol/inbox/wire.ts";
import { BrokerRelay, type BrokerRelayOptions } from "./relay.ts";
import type { InboxStore, LongPoll } from "./store.ts";

/**
 * How sealed handles reach an inbox's workers. The store stays the truth: a transport may repeat a handle, since only
 * a claim at the store gives the work. The package does not export it, since no option takes one: a platform brings
 * a broker through `openBroker`.
 */
export interface MessageTransport {
  /** Sends the handle of a reserved item on its way, durably. It is called once the handoff is on record, at least once. */
  publish(id: string): Promise<void>;
  /** Whether a claim is worth trying, as soon as it is. */
  arrival(wanted: Wanted, patience: LongPoll): Promise<boolean>;
  close?(): Promise<void>;
}

/** The store itself is the queue, and workers wait at the gateway. */
export function embeddedTransport(store: InboxStore): MessageTransport {
  return {
    publish: (id) => store.offer(id),
    arrival: (wanted, patience) => store.hasWork(wanted, patience),
  };
}

/** An offer is also a row of the outbox, which a relay takes to the broker. So publishing never waits for a broker. */
export function brokerTransport(store: InboxStore, options: BrokerRelayOptions): MessageTransport {
  const relay = new BrokerRelay(options);
  return { ...embeddedTransport(store), close: () => relay.close() };
}
