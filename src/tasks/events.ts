import type { ArtifactChunk, TaskState, TaskStatus } from "../../protocol/a2a/model.ts";
import type { ErrorCode } from "../../protocol/errors.ts";
import type { Cleared } from "../boundary/boundary.ts";
import type { Finding } from "../boundary/sweep.ts";
import type { Report } from "../handoff/agent.ts";
import type { Handoff, PushTarget, StoredRemote, TaskRecord, Turn } from "./task.ts";

export interface Reported {
  type: "reported";
  report: Cleared<Omit<Report, "remote">>;
  findings: Finding[];
  remote?: StoredRemote;
  held?: TaskRecord["held"];
}

export interface Failed {
  type: "failed";
  code: ErrorCode;
  message: string;
  reason?: string;
}

/** Everything that can happen to a task. */
export type TaskEvent =
  | { type: "answered"; turn: Turn; held?: TaskRecord["held"]; token?: TaskRecord["token"] }
  | { type: "handed-off"; handoff: Handoff }
  | Reported
  /** The agent's reports ended before its turn did. */
  | { type: "paused" }
  | Failed
  | { type: "canceled" }
  /** Sets the push target with this id, or without `target` removes it. */
  | { type: "push-set"; id: string; target?: PushTarget }
  /** Its wake time has come. */
  | { type: "woke" }
  /** The process that ran it is gone, and this one takes over. */
  | { type: "recovered" };

/** What the engine must do once an event is stored. */
export type Effect =
  | { type: "send" }
  | { type: "resume" }
  /** Tell the agent to stop work that nobody waits for. */
  | { type: "stop"; handoff: Handoff };

/** What those who watch a task are told. */
export type Update = { status: TaskStatus } | ArtifactChunk;

/** How a handoff ended, for the trail. */
export interface Outcome {
  number: number;
  state: TaskState;
  findings: Finding[];
}

export interface Transition {
  task: TaskRecord;
  effects?: Effect[];
  updates?: Update[];
  outcome?: Outcome;
}
