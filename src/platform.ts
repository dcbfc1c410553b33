import type { Agent, AgentSetup } from "./agents/agent.ts";
import type { Provider, ProviderSetup } from "./agents/models/provider.ts";
import type { Keys } from "./auth/keys/keyring.ts";
import type { CreateSign } from "./auth/keys/signing-key.ts";
import type { BoardStore } from "./board/store.ts";
import type { DepositStore } from "./boundary/markers/deposit-store.ts";
import type { Config } from "./config/schema.ts";
import type { SpendingStore } from "./dispatch/limits/budgets.ts";
import type { SharedMeters } from "./dispatch/limits/rates.ts";
import type { Slots } from "./dispatch/pools/slots.ts";
import type { CreateAlarm } from "./io/alarm.ts";
import type { DocumentStore } from "./io/document-store.ts";
import type { Http } from "./io/http.ts";
import type { Log } from "./io/log.ts";
import type { OpenBroker } from "./kinds/inbox/broker.ts";
import type { InboxStore } from "./kinds/inbox/store.ts";
import type { AuditStore } from "./reporting/audit/store.ts";
import type { SharedMetrics } from "./reporting/telemetry/telemetry.ts";
import type { Settings } from "./settings.ts";
import type { TaskCluster } from "./tasks/cluster/shared-tasks.ts";
import type { TaskStore } from "./tasks/store.ts";

/** The port for all that must last. */
export interface Store extends TaskStore {
  readonly documents: DocumentStore;
  readonly board: BoardStore;
  readonly deposits: DepositStore;
  readonly spending: SpendingStore;
  /** The chain of the audit log that this process adds to. */
  readonly audit: AuditStore;
  /** All chains, that one among them, in an order that never changes. */
  auditChains(): AuditStore[];
  /** The sum of `size` over all parts of the store, where it has several. */
  wholeSize(): Promise<number>;
  inbox(agent: string): InboxStore;
  /** Only where several nodes may share the store. */
  readonly cluster?: TaskCluster;
  close(): Promise<void>;
}

/** All that the gateway needs from the runtime under it. `waybill-gateway/node` exports one. */
export interface Platform {
  /** Opens the store that a configuration names, and finds the keys that go with it. */
  open(config: Config, log?: Log): Promise<{ store: Store; keys: Keys }>;
  /** The keys as they are now, where they can change under a running gateway. */
  rereadKeys?(): Promise<Keys | undefined>;
  /** Where OpenTelemetry's variables are looked for. */
  env?: Readonly<Record<string, unknown>>;
  http: Http;
  /** The `Http` of a service binding, on a platform that has them. */
  bindingHttp?(name: string): Http | undefined;
  /** Makes the adapter for an agent of the kinds `a2a`, `mcp`, `command` and `openapi`. */
  createAgent(setup: AgentSetup): Agent;
  /** Makes the adapter for a model's endpoint. Without it, each call to a model fails. */
  createProvider?(setup: ProviderSetup): Provider;
  /** Connects to the broker of an `inbox.transport`, on a platform that can. */
  openBroker?: OpenBroker;
  createAlarm: CreateAlarm;
  /** How large the heap may grow. The gateway's budget for memory follows from it. */
  heapBytes: number;
  /** Writes into a new task's id where that task lives, on a platform with more than one store. */
  placeId?(id: string): string;
  /** Makes `maxConcurrent` and the queues hold across processes, on a platform that runs several as one gateway. */
  slots?(settings: () => Settings): Slots;
  /** Resolves once the gateway is in use, on a platform that unloads an idle one. Health checks wait for it. */
  whenInUse?(): Promise<void>;
  /** Makes the rates of agents and skills hold across those processes. */
  meters?: SharedMeters;
  /** Makes `/metrics` cover those processes. */
  metrics?: SharedMetrics;
  createSign?: CreateSign;
  /** The address that a request came from, given what the server passed to Hono as its environment. */
  remoteAddress?(env: unknown): string | undefined;
  /** The version of HTTP in which it came, such as `1.1`. */
  httpVersion?(env: unknown): string | undefined;
  /** Closes the connection that a request came on, given the same environment. */
  hangUp?(env: unknown): void;
  /** A cheaper way than the request's signal to hear that its client has gone. Returns false if it can't tell. */
  onHangUp?(env: unknown, listener: () => void): boolean;
  /** The port on which gRPC is served, where the gateway has a server of its own that speaks HTTP/2. */
  grpcPort?: number;
  /** Whether the runtime routes by host name itself, so that every request's `Host` is one of ours. */
  routesByHost?: boolean;
  /** Whether `http` can't see what a name resolves to, so that the address guard must judge by the name alone. */
  hidesAddresses?: boolean;
  close?(): Promise<void>;
}
