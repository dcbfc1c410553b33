/** The port that every kind of agent implements. */

import type { Profile, Skill } from "../../cards/profile.ts";
import type { SendHandle } from "../../protocol/handle/claims.ts";
import type { JsonObject } from "../../protocol/json.ts";
import type { OnBehalfOf } from "../auth/upstream/tokens.ts";
import type { Cleared, Content } from "../boundary/boundary.ts";
import type { Remote, Report } from "../boundary/report.ts";
import type { AgentConfig } from "../config/agents.ts";
import type { Limits } from "../config/schema.ts";
import type { Http } from "../io/http.ts";
import type { Log } from "../io/log.ts";
import type { MemoryBudget } from "../io/memory/budget.ts";
import type { TraceFields } from "../io/trace-context.ts";
import type { TaskRecord } from "../tasks/task.ts";
import type { Link } from "./link.ts";

/**
 * An agent fails by throwing a `WaybillError`, and its code must tell the truth about the work:
 * `AGENT_UNREACHABLE`, `AGENT_REFUSED` and `NOT_CONNECTED` promise that it never began.
 */
export interface Agent {
  describe(signal: AbortSignal): Promise<Profile>;
  /** How it describes itself to one person, under that person's own login. */
  describeFor?(call: Call): Promise<Profile>;

  /** Ends the sessions of a principal whose login has changed. */
  forget?(principal: string): void;

  /** Looks for what the agent offers only to legacy MCP clients, which `describe` then includes. It never fails. */
  survey?(): Promise<void>;
  /**
   * Reserves a place for a handoff that is not stored yet. No work may begin before `send` or `resume`. The ids are
   * stored with the handoff, and a `QUEUE_FULL` from here leaves no task behind.
   */
  reserve?(handoff: Sealed, task: TaskRecord): Promise<Remote>;
  /**
   * Takes one turn of a task: its first message, or with `handoff.remote` the answer to its question.
   * If the reports end before a settled state, the gateway goes on through `resume`.
   */
  send(handoff: Sealed, call: Call): AsyncIterable<Report>;
  /** Picks up existing work, after a restart or to poll it. */
  resume?(remote: Remote, call: Call): AsyncIterable<Report>;
  /** Stops work that outlives the connection. `call.signal` of a running `send` is aborted as well. */
  cancel?(remote: Remote, call: Call): Promise<void>;
  /** Sends a request that is not a task, such as reading a resource. */
  ask?(inquiry: Cleared<Inquiry>, call: Call): Promise<JsonObject>;
  /** For an agent whose health depends on others. What it returns overrides the health that `describe` shows. */
  derivedHealth?(): Health | undefined;
  close?(): Promise<void>;
}

/** A degraded agent takes tasks, but they may wait longer than they should. */
export type Health = { state: "starting" | "up" } | { state: "degraded" | "down"; problem: string };

declare const sealed: unique symbol;

/** Where a handoff goes within its agent. */
export interface HandoffAddress {
  /** Stays the same on a retry, so that an agent can deduplicate. */
  messageId: string;
  skill: Skill | undefined;
  /** The agent's ids for this task and its context, as far as it has given any. */
  remote: Remote | undefined;
}

/** A handoff as an adapter gets it: the whole message, beside the handle that seals it. Only `seal` makes one. */
export interface Sealed extends HandoffAddress, Omit<Content, "metadata"> {
  readonly [sealed]: true;
  handle: SendHandle;
  /** Our ids for the task and its context. */
  task: { id: string; contextId: string };
  /** Whether `parts` may hold secrets that the agent may have, where the handle has markers. */
  hasSecrets: boolean;
  /** Send it unchanged: it holds the handle, the brief and the trace context. */
  metadata: JsonObject;
}

/** One request to an agent, on a caller's behalf. */
export interface Call extends OnBehalfOf {
  /** Key state by this, and not by `caller`: it also tells apart the users behind a peer, as in `east/ann`. */
  principal: string;
  /** Trace context to send as headers, if the transport has any. */
  trace?: TraceFields;
  /** Its reason is a `WaybillError`: `CANCELED`, `TIMEOUT`, or `SHUTTING_DOWN` when the work itself should go on. */
  signal: AbortSignal;
}

export interface Inquiry {
  method: string;
  params: JsonObject;
}

export interface Notice extends Inquiry {
  agent: string;
  /** Set if the notice came over one principal's own session. It then goes to the caller of that name alone. */
  caller?: string;
}

/** What the gateway passes to an adapter to create an agent. */
export interface AgentSetup {
  name: string;
  config: AgentConfig;
  limits: Limits;
  /** The HTTP client for the agent's URL, with its credentials. */
  link: Link;
  /** Reaches other addresses that the operator configured. */
  http: Http;
  /** Reaches addresses that the agent names, through the address guard. */
  egress: Http;
  /** Where a large reply that doesn't come through `link` must find its room. */
  memory: MemoryBudget;
  /** Whether the platform may unload an idle gateway, which then can't end what it has left open at the agent. */
  mayBeUnloaded: boolean;
  /** Whether `link` takes requests with `grpc`. */
  speaksGrpc?: boolean;
  log: Log;
  /** The only principal that may call now, beside the console's operator. Undefined if there may be several. */
  solePrincipal(): string | undefined;
  /** Call this when the agent's profile may have changed. */
  changed(): void;
  /** Passes on a notification that belongs to no task, such as a resource's change. It passes the boundary first. */
  notify(notice: Omit<Notice, "agent" | "caller">, behalf?: OnBehalfOf): void;
  /** Strips the secrets that the agent was given from a line that its process printed. */
  withoutSecrets(line: string): string;
}
