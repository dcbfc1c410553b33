import type { ArtifactChunk, Part, TaskState, TaskStatus } from "../../protocol/a2a/model.ts";
import type { ErrorCode } from "../../protocol/errors.ts";
import type { JsonObject } from "../../protocol/json.ts";
import type { Cleared } from "../boundary/boundary.ts";
import type { Report } from "../boundary/report.ts";
import type { Finding } from "../boundary/stripping/sweep.ts";
import type { PendingDecision } from "./decision.ts";
import type {
  Chain,
  Clock,
  Failure,
  Handover,
  Journal,
  PushTarget,
  Spending,
  StoredRemote,
  Target,
  TaskRecord,
  Tries,
  Turn,
  Work,
} from "./task.ts";

export interface Reported {
  type: "reported";
  report: Cleared<Omit<Report, "remote">>;
  findings: Finding[];
  remote?: StoredRemote;
  held?: TaskRecord["held"];
  directive?: TaskRecord["directive"];
  /** Comes with the report that completes an agent's work, if the agent hands over. */
  onward?: Onward;
}

export type Onward =
  | (Pick<Handover, "brief" | "references"> & { target: Target; chain: Chain; timeout?: number; idleTimeout?: number })
  | { refusal: Pick<Failed, "code" | "message"> };

export interface HandedOff extends Pick<TaskRecord, "leads" | "amended">, Pick<Chain, "seen"> {
  type: "handed-off";
  handoff: Work & { number: number };
}

/** Who a task waits for before its handoff. The wait is stored, stops the task's clock, and holds no slot. */
export type Wait =
  /** The task asks a question. The answer becomes its next turn, and the handoff is tried again. */
  | { for: "caller"; question: Part[] }
  /** The task is auth-required until its caller has a login at the agent, or for `timeout`. It then goes on by itself. */
  | { for: "connection"; agent: string; notice: Part[]; timeout: number }
  /** The task is auth-required until a person has decided, or for `timeout`. After a yes, the handoff is tried again. */
  | { for: "decision"; pending: PendingDecision; notice: Part[]; metadata?: JsonObject; timeout: number }
  /** The task is escalated. When an operator retries it, the handoff is tried again. */
  | { for: "operator"; code: ErrorCode; message: string };

/** A step before its handoff, or a login that the agent has refused, has the task wait for a person. */
export interface Suspended {
  type: "suspended";
  wait: Wait;
}

/** A person's answer to the task's pending decision. */
export interface Decided {
  type: "decided";
  id: string;
  by: string;
  isAllowed: boolean;
  reason?: string;
}

export interface Failed extends Omit<Failure, "fate" | "isRestart"> {
  type: "failed";
}

type Time = Pick<Clock, "deadline" | "limit" | "idleTimeout">;

/** What may follow a failure. */
export type FailureAction =
  | { type: "fail" | "continue" | "escalate" }
  | { type: "retry"; at?: number; tries?: Tries; time?: Time }
  | { type: "reroute"; at?: undefined; target: Target; time: Time }
  /** An operator gives the result. */
  | { type: "answer"; parts: Part[] };

/** Everything that can happen to a task. */
export type TaskEvent =
  /** `by` is the operator, if one has answered in the caller's place. */
  | { type: "answered"; turn: Turn; held?: TaskRecord["held"]; token?: TaskRecord["token"]; by?: string }
  /** No agent has room for it yet. */
  | { type: "queued" }
  | Suspended
  /** Its caller has connected to the agent. */
  | { type: "connected" }
  | Decided
  /** Its caller has hung up. */
  | { type: "abandoned" }
  | HandedOff
  /** A task under it has used some of its budget. */
  | { type: "spent"; spending: Spending }
  | ({ type: "journaled" } & Journal)
  | Reported
  /** The agent's reports ended before its turn did. */
  | { type: "paused" }
  | Failed
  /** An operator says what becomes of an escalated task. */
  | { type: "resolved"; failureAction: FailureAction; by: string }
  /** `by` is set if it is an admin who cancels. */
  | { type: "canceled"; by?: string }
  /** Sets the push target with this id, or without `target` removes it. */
  | { type: "push-set"; id: string; target?: PushTarget }
  /** Its wake time has come. */
  | { type: "woke" }
  /** The process that ran it is gone, and this one takes over. */
  | { type: "recovered" }
  /** Too many processes have died in taking it over. */
  | { type: "crashed" };

/** What the engine must do once an event is stored. */
export type Effect =
  | { type: "send" }
  | { type: "resume" }
  /** Tell the agent to stop work that nobody waits for. */
  | { type: "stop"; work: Work };

/** What those who watch a task are told, with the metadata that the agent sent along. */
export type TaskUpdate = ({ status: TaskStatus } | ArtifactChunk) & Pick<Report, "metadata">;

/** How a handoff ended, for the trail. */
export interface HandoffOutcome {
  number: number;
  state: TaskState;
  findings: Finding[];
}

export interface Transition {
  task: TaskRecord;
  effects?: Effect[];
  updates?: TaskUpdate[];
  outcome?: HandoffOutcome;
  /** The failure that the event was, and what follows it. */
  setback?: { failure: Failure; action: FailureAction };
  /** Whether the event ends the run that is under way. */
  leaves?: boolean;
}
