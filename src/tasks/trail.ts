/** What a task's trail keeps beside its handoffs. It is stored as JSON, so its fields can't be renamed. */
import type { JWK } from "jose";
import type { TaskState } from "../../protocol/a2a/model.ts";
import type { ErrorCode } from "../../protocol/errors.ts";
import type { ExportedPiece } from "../../protocol/handle/reply.ts";
import type { DecisionKind } from "./decision.ts";
import type { FailureAction } from "./events.ts";
import type { Failure } from "./task.ts";

export interface RefusedStep {
  step: string;
  agent: string;
  code: ErrorCode;
  message: string;
}

/** Begins the name under which a workflow's journal has a `RefusedStep`. No step's name has a space. */
export const REFUSED_STEP = "refused ";

/** Something that happened to a task, and that no handle shows. */
export type TrailEvent = {
  agent: string;
  /** The number of the handoff that it happened in. Missing if none was open. */
  handoff?: number;
} & (
  | { type: "failure"; code: ErrorCode; message: string; fate: Failure["fate"]; next: FailureAction["type"] }
  /** A step of a team or a model agent that never became a task. `agent` is the one that it was for. */
  | ({ type: "refused-step" } & RefusedStep)
  | { type: "question"; text: string }
  | { type: "reroute"; to: string }
  | { type: "decision"; kind: DecisionKind; policy: string; by: string; isAllowed: boolean; reason?: string }
  /** An `answer` stands in for the agent's result, and a `reply` for the caller's answer to a question. */
  | { type: "operator"; by: string; action: FailureAction["type"] | "reply"; text?: string }
  /** `by` is the admin, if it was one. */
  | { type: "cancel"; by?: string }
  /** A team took a turn, or ended one. Its work stays inside the gateway, and so has no handle. */
  | { type: "team"; state: TaskState }
);

/** A receipt, with what it signs. */
interface Signed {
  receipt: string;
  reply: ExportedPiece[];
}

/** The receipt that an agent gave for a handoff. */
export interface TakenReceipt extends Signed {
  type: "taken";
  handoff: number;
  /** Missing if the agent's keys could not be had. */
  key?: JWK;
  /** Whether middleware saw the reply, and so may have kept some of it from the caller. */
  isFiltered?: boolean;
}

/** Our receipt for a peer's handle, which `handle` is the digest of. */
export type GivenReceipt = Signed & { type: "given"; handle: string };

/** `name` is unique within the task. Events of one time are in the order of their names. */
export type TrailRow<Body = TrailEvent | TakenReceipt | GivenReceipt> = Body & {
  task: string;
  name: string;
  at: number;
  /** For an event: how many handoffs its task had had before it. */
  after?: number;
};

/** Which of its task's messages a handoff carried. */
export interface HandoffSource {
  /** How many turns the task had. */
  turns: number;
  /** The digest of their parts, where the handle has something other than the last of them as it stands. */
  sha256?: string;
}

export function takenName(handoff: number): string {
  return `taken/${handoff}`;
}
