/** The one port for every agent. */
import type { Profile } from "../../cards/profile.ts";
import type { ArtifactChunk, Part, TaskState } from "../../protocol/a2a/model.ts";
import type { ErrorCode } from "../../protocol/errors.ts";
import type { JsonObject } from "../../protocol/json.ts";
import type { Cleared } from "../boundary/boundary.ts";
import type { Finding } from "../boundary/stripping/sweep.ts";
import type { AgentConfig } from "../config/agents.ts";
import type { Limits } from "../config/schema.ts";
import type { Sealed } from "../dispatch/handoff/seal.ts";
import type { Http } from "../io/http.ts";
import type { Log } from "../io/log.ts";
import type { TraceFields } from "../io/trace-context.ts";
import type { TaskRecord } from "../tasks/task.ts";
import type { Link } from "./link.ts";

/**
 * An agent fails by throwing a `WaybillError`, and its code must tell the truth about the work:
 * `AGENT_UNREACHABLE` and `AGENT_REFUSED` promise that it never began.
 */
export interface Agent {
  describe(signal: AbortSignal): Promise<Profile>;
  /**
   * Keeps a place for a handoff that is not on record yet, and begins nothing before `send` or `resume`. Its ids are
   * recorded with the handoff, and a `QUEUE_FULL` from here leaves no task behind.
   */
  reserve?(handoff: Sealed, task: TaskRecord): Promise<Remote>;
  /**
   * Takes one turn of a task: its first message, or with `handoff.remote` the answer to its question.
   * If the reports end before a settled state, the gateway goes on through `resume`.
   */
  send(handoff: Sealed, call: Call): AsyncIterable<Report>;
  /** Finds work again, after a restart or to poll it. */
  resume?(remote: Remote, call: Call): AsyncIterable<Report>;
  /** Stops work that outlives the connection. `call.signal` of a running `send` is aborted as well. */
  cancel?(remote: Remote, call: Call): Promise<void>;
  /** Anything that is not work, such as reading a resource. */
  ask?(inquiry: Cleared<Inquiry>, call: Call): Promise<JsonObject>;
  close?(): Promise<void>;
}

export interface Call {
  /** The caller on whose behalf we come. */
  caller: string;
  /** Its OAuth access token, if it came with one. It is only ever exchanged, never sent to an agent. */
  token?: string;
  /** To send as headers, where the wire has them. */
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
  /** Present where it came over one caller's own session, and is for that caller alone. */
  caller?: string;
}

/** How an agent knows its work. These ids stay inside the gateway. */
export interface Remote {
  /** With it, the work can be answered, canceled and found again. */
  taskId?: string;
  contextId?: string;
  /** Whatever else the adapter needs, such as MCP's `requestState`. It is kept in the vault. */
  state?: JsonObject;
  /** The work lasts only as long as a connection of this process, so its answer or its cancel must come here. */
  isHeld?: boolean;
  /** Milliseconds that the agent wants between polls. */
  pollInterval?: number;
}

/** News of a task. A single reply is one report. */
export interface Report {
  /** Replaces the one reported before. */
  remote?: Remote;
  artifacts?: ArtifactChunk[];
  /** The state, with the parts and metadata of the message that goes with it. */
  status?: { state: TaskState; parts?: Part[]; metadata?: JsonObject };
  /** Merged into the task's metadata. */
  metadata?: JsonObject;
  /** The agent answered with a bare message, not a task. */
  direct?: boolean;
  /** The artifacts that are the task's result. The others were steps on the way, and are dropped. */
  keep?: string[];
  /** Our own code for a failed status. */
  error?: { code: ErrorCode; reason?: string };
  /** With a working status: a task under this one waits for an operator. The next status starts the clock again. */
  stopsClock?: boolean;
  /** The gateway's own: the end of the artifacts that still waits, as it is shown if the task is cut off here. */
  heldBack?: ArtifactChunk[];
  /** What was stripped already: in the tasks under this one, or before an inbox stored the report. */
  stripped?: Finding[];
}

/** What the gateway gives an adapter to make an agent of. */
export interface AgentSetup {
  name: string;
  config: AgentConfig;
  limits: Limits;
  /** The way to the agent's URL, with its credentials. */
  link: Link;
  /** Reaches other addresses that the operator configured. */
  http: Http;
  /** Reaches addresses that the agent names, through the address guard. */
  egress: Http;
  log: Log;
  /** Says that the agent's profile may have changed. */
  changed(): void;
  /** Passes on a notification that belongs to no task, such as a resource's change. It passes the boundary first. */
  notify(notice: Omit<Notice, "agent" | "caller">, behalf?: Pick<Call, "caller" | "token">): void;
  /** A line that the agent's process printed, less the secrets that it has been given. */
  withoutSecrets(line: string): string;
}
