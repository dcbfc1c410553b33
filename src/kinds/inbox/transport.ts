import type { ClaimFilter } from "../../../protocol/inbox/wire.ts";
import type { Health } from "../../agents/agent.ts";
import { BrokerRelay, type BrokerRelayOptions } from "./relay.ts";
import type { InboxStore, LongPoll } from "./store.ts";

/**
 * How sealed handles reach an inbox's workers. The store is authoritative: a transport may repeat a handle, since only
 * a claim at the store assigns the work. The package does not export it, since no option takes one: a platform brings
 * a broker through `openBroker`.
 */
export interface MessageTransport {
  /** Durably publishes a reserved item's handle. It is called at least once, after the handoff is stored. */
  publish(id: string): Promise<void>;
  /** Resolves to true as soon as a claim is worth trying, or to false when the wait ends. */
  arrival(wanted: ClaimFilter, poll: LongPoll): Promise<boolean>;
  /** Undefined while it has nothing against the inbox's health. */
  health?(): Health | undefined;
  close?(): Promise<void>;
}

/** The store itself is the queue, and workers wait at the gateway. */
export function embeddedTransport(store: InboxStore): MessageTransport {
  return {
    publish: (id) => store.offer(id),
    arrival: (wanted, poll) => store.hasWork(wanted, poll),
  };
}

/** An offer is also a row of the outbox, which a relay takes to the broker. So publishing never waits for a broker. */
export function brokerTransport(store: InboxStore, options: BrokerRelayOptions): MessageTransport {
  const relay = new BrokerRelay(options);
  return { ...embeddedTransport(store), health: () => relay.health, close: () => relay.close() };
}
