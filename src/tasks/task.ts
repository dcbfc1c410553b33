/** A task is data, not a waiting function: this record is all there is to it. It is stored as JSON. */
import type { JWK } from "jose";
import type { Artifact, ArtifactChunk, Message, TaskStatus } from "../../protocol/a2a/model.ts";
import type { ErrorCode } from "../../protocol/errors.ts";
import type { JsonObject } from "../../protocol/json.ts";
import type { Reference } from "../board/references.ts";
import type { Cleared, Content } from "../boundary/boundary.ts";
import type { Remote } from "../boundary/report.ts";
import type { DetailedFinding, Finding } from "../boundary/stripping/sweep.ts";
import type { ScanLevel } from "../config/sections/boundary.ts";
import type { SpanContext } from "../io/trace-context.ts";
import type { Locked } from "../io/vault.ts";
import { Artifacts } from "./assembly/artifacts.ts";
import { Fields } from "./assembly/fields.ts";
import type { Consent, PendingDecision } from "./decision.ts";

/** What the gateway is doing about a task, which its A2A state doesn't say. */
export type Phase =
  /** Its latest turn has yet to be handed off. */
  | "queued"
  /** We hold a connection on which its agent reports. */
  | "sent"
  /** Its agent is at work, and is polled again at `resumeAt`. */
  | "polling"
  /** A handoff failed, and the next try is at `resumeAt`. */
  | "delayed"
  /** It waits for its caller's answer, and its clock stands still. */
  | "waiting"
  /** A handoff failed or a step stopped it, and it waits for an operator or an approver. Its clock stands still. */
  | "escalated"
  | "ended";

/** The handle under which a peer sent a turn. */
interface ReceivedHandle {
  sha256: string;
  /** Missing if it holds a secret, since it is kept and exported in the clear. */
  handle?: string;
  /** The skill that it names, which belongs to a payload that was spilled whole. */
  skill?: string;
  /** The peer's key that it verified with. */
  key: JWK;
}

/** One message from the caller, and the message with which the agent closed its turn. */
export interface Turn {
  messageId: string;
  /** The `jti` of the peer's handle that it came under. */
  handleId?: string;
  received?: ReceivedHandle;
  /** The span that it was sent from. */
  trace?: SpanContext;
  content: Cleared<Content>;
  findings: Finding[];
  /** The findings in this message itself, with their lines. `findings` also has those from a parent task. */
  sightings?: DetailedFinding[];
  /** How thoroughly the boundary scanned it, if not fully. */
  reach?: ScanLevel;
  references?: Reference[];
  reply?: Message;
}

export type StoredRemote = Omit<Remote, "state"> & { state?: Locked<JsonObject> };

/** A task's work at one agent. */
export interface Work {
  /** The agent's name, which is never a pool's. */
  agent: string;
  remote?: StoredRemote;
}

export interface HandoffState extends Work {
  /** Counts from 1 within the task. */
  number: number;
  startedAt?: number;
  /** True until the handoff has its outcome. */
  isOpen: boolean;
  /** Whether its failure counts against the agent's health. */
  isFault?: boolean;
  /** Whether it failed before its work began. */
  isUnsent?: boolean;
  /** How many of the task's findings were there before it. */
  findingsFrom: number;
}

/** Where a task went, and why. Its owner sees this as `waybill/route`. */
export interface TaskRoute {
  agent: string;
  skill?: string;
  /**
   * What decided. The caller may have named a `skill` or used the agent's own `address`. Otherwise it was a `rule` of
   * `routes`, the cards (by a `match` of words, by `embeddings` or by a `model`), the task's `context`, or the `default`
   * agent. A `step` goes where its workflow sends it.
   */
  by: "skill" | "address" | "rule" | "match" | "embeddings" | "model" | "context" | "default" | "step";
  /** The rule's index in `routes`. */
  rule?: number;
  /** How well the message matched. */
  score?: number;
}

/** An agent or a pool, and one of its skills. */
export type Target = Pick<TaskRoute, "agent" | "skill">;

/** What an agent handed on with a task, and how many artifacts, turns and findings the task had by then. */
export interface Handover {
  brief?: JsonObject;
  references?: Reference[];
  artifacts: number;
  turns: number;
  findings: number;
}

/** A target that the task went to after its route. Without `from` it is a reroute, and with it a handover. */
export interface Detour extends Target {
  /** The agent or the pool that handed over. */
  from?: string;
  /** Missing where it was an earlier task of the context that was handed over. */
  handover?: Handover;
  /** Set if an operator chose it. */
  isOrdered?: true;
}

/** The failed tries of the latest turn at its target. */
export interface Tries {
  retries: number;
  /** The members that have failed it since the last retry. */
  members: string[];
}

/** What a task inherits from the handoffs that led to it. */
export interface Chain {
  path: string[];
  parents: string[];
  /** How many handoffs may still follow each other, counting this task's own. */
  hops: number;
  tokens?: number;
  /** The labels of the results that had reached the work by its latest handoff. */
  seen?: string[];
}

export type Budget = Pick<Chain, "hops" | "tokens">;

/** What the tasks of one tree take from their root's chain. */
export type Spending = Partial<Budget>;

/**
 * The stored results of work in one try of a workflow that is no task and must not be repeated, such as a model call.
 */
export interface Journal {
  round: string;
  entries: JsonObject;
}

/** Where a task's updates are pushed. */
export interface PushTarget {
  id: string;
  /** Its URL and credentials, which only `reporting/push` reads. */
  config: Locked<JsonObject>;
  /** The same for all targets at one server, which it doesn't name. */
  receiver?: string;
  /** Whether it is sent the whole task, as in A2A 0.3. */
  isLegacy?: boolean;
}

/** A failed handoff, with what we know of its work: it never began, the agent says that it failed, or neither. */
export interface Failure {
  code: ErrorCode;
  message: string;
  reason?: string;
  /** The seconds after which the agent asks to be tried again. */
  retryAfter?: number;
  fate: "unsent" | "failed" | "unknown";
  /** It was the gateway that died, which says nothing about the agent. */
  isRestart?: boolean;
}

export interface Clock {
  /** When all tries at the current target must be over. */
  deadline: number;
  /** When the task must be over, wherever it is rerouted. */
  limit: number;
  /** How long the agent may be silent. */
  idleTimeout?: number;
  heardAt: number;
  /** Since when the agent has been out of reach, and for how long it may be. */
  lostAt?: number;
  reconnect: number;
  /** When the clock stopped, to wait for a person. */
  stoppedAt?: number;
  /** How long a person may take to answer. The field is stored under this name. */
  patience: number;
}

/** It is stored as JSON, so its fields can't be renamed without a migration. */
export interface TaskRecord {
  id: string;
  /** The caller that started it, which is also its partition in the store. */
  owner: string;
  /** The user behind the owner, if that is a peer. `principalOf` names the two together. */
  sub?: string;
  /** The roles that the owner had when the root began. */
  roles?: readonly string[];
  contextId: string;
  /** Whether the caller named the context, which an earlier task may then have pinned to an agent. */
  continues: boolean;
  /** The caller's id for the first message, or a peer's for the work. A repeat of it gets this task. */
  messageId?: string;
  root: string;
  parent?: string;
  /** The caller as which an agent delegated it. That one may follow, answer and cancel it too. */
  delegator?: string;
  /** From its ancestors, for the boundary: the nearest delegator, and the rules that stripped something from them. */
  above?: { delegator?: string; stripped: string[] };
  /** Whether it may have child tasks. */
  leads?: boolean;
  spent?: Spending;
  /** What its owner's budget was charged before it began, in millionths. */
  prepaid?: { at: number; micros: number };
  /** It is dropped when the task ends, and no caller sees it. */
  journal?: { round: string; entries: JsonObject | Fields };
  /** Our public URL, as the request that started the task saw it. */
  issuer: string;
  route: TaskRoute;
  /** Where it was rerouted or handed over to, in order. */
  detours?: Detour[];
  priority: number;
  chain: Chain;
  createdAt: number;
  /** The task's own span, if spans were exported when it began. */
  span?: SpanContext;

  /** The number of its latest event. */
  sequence: number;
  phase: Phase;
  clock: Clock;
  resumeAt?: number;
  turns: Turn[];
  /** The latest handoff. Its `remote` has a task id only once the agent has taken the latest turn. */
  handoff?: HandoffState;
  /** Set if the latest turn answers a question: the agent that asked, with its ids for the task. */
  conversation?: Work;
  tries?: Tries;
  /** What middleware made of the request (0) and the answers, by turn. A workflow reads them at each replay. */
  amended?: Record<number, Cleared<Content>>;
  /** The agent's `waybill/handoff`, unchecked. It counts once the agent has completed. */
  directive?: unknown;
  /** Set while it waits for its caller to connect to an agent. `isAccepted` if that agent has the work already. */
  awaits?: { agent: string; until: number; isAccepted: boolean };
  /** Set while its handoff waits to be confirmed or approved. */
  pending?: PendingDecision;
  consents?: Consent[];
  /** Whether the last thing that its caller was told to wait for takes no answer: a connection, or a decision elsewhere. */
  goesOnByItself?: boolean;
  /** Whether its caller has hung up without canceling it. It then goes on, but waits for no decision. */
  isAbandoned?: boolean;
  /** Why it waits for an operator. */
  escalation?: Failure;
  /** The secrets that were let through, in either direction. */
  held?: Locked<string[]>;
  /** The access token with which its owner sent the latest turn. */
  token?: Locked<string>;
  push?: PushTarget[];

  status: TaskStatus;
  /** Read them with `artifactsOf`. */
  artifacts: Artifact[] | Artifacts;
  /** The end of the artifacts that still waits at the boundary, to append if the agent is cut off. */
  heldBack?: ArtifactChunk[];
  /** What is left of `limits.replyBytes`. `transitions/room.ts` says what counts. */
  room: number;
  /** The metadata that the agent reported. Read it with `agentMetadataOf`. */
  metadata?: JsonObject | Fields;
  /** What was stripped from the agent's reports. */
  findings: Finding[];
  error?: { code: ErrorCode; reason?: string };
  /** The agent answered with a bare message, which is `status.message`. */
  direct?: boolean;
}

/** It takes time in proportion to the task, so don't call it for each chunk. */
export function artifactsOf({ artifacts }: Pick<TaskRecord, "artifacts">): Artifact[] {
  return Artifacts.whole(artifacts);
}

export function agentMetadataOf({ metadata }: TaskRecord): JsonObject | undefined {
  return Fields.whole(metadata);
}

/** Whether the task needs a process to look after it, and so is leased to one. */
export function isRunning({ phase }: TaskRecord): boolean {
  return phase === "queued" || phase === "sent" || phase === "polling";
}

/** Where the task's work goes now. */
export function targetOf({ route, detours }: Pick<TaskRecord, "route" | "detours">): Target {
  return detours?.at(-1) ?? route;
}

export function handoversOf({ detours = [] }: TaskRecord): (Handover & { from: string })[] {
  return detours.flatMap(({ from, handover }) => (from !== undefined && handover ? { ...handover, from } : []));
}

/** Every reference that the task's agent has been given. */
export function referencesOf(task: TaskRecord): Reference[] {
  if (!task.detours && task.turns.every(({ references }) => !references)) return [];
  const all = [...task.turns, ...handoversOf(task)].flatMap(({ references = [] }) => references);
  return [...new Map(all.map((reference) => [JSON.stringify(reference), reference])).values()];
}

/** What is left of a task's budget. `hops` may be negative. */
export function budgetOf({ chain, spent }: TaskRecord): Budget {
  return {
    hops: chain.hops - (spent?.hops ?? 0),
    tokens: chain.tokens && Math.max(0, chain.tokens - (spent?.tokens ?? 0)),
  };
}

export function journalOf({ journal }: TaskRecord, round: string): JsonObject {
  return (journal?.round === round && Fields.whole(journal.entries)) || {};
}

export function canResume({ handoff }: TaskRecord): boolean {
  return handoff?.remote?.taskId !== undefined;
}

/** The work that an agent may still have for the task. */
export function workOf(task: TaskRecord): Work | undefined {
  const { handoff, conversation } = task;
  return handoff && canResume(task) ? { agent: handoff.agent, remote: handoff.remote } : conversation;
}

/** When the task next needs attention, if nothing else happens to it. */
export function wakeTime({ phase, clock, resumeAt = Infinity }: TaskRecord): number | undefined {
  if (phase === "ended") return undefined;
  if (clock.stoppedAt !== undefined) return Math.min(resumeAt, clock.stoppedAt + clock.patience);
  const silentAt = phase === "sent" || phase === "polling" ? clock.heardAt + (clock.idleTimeout ?? Infinity) : Infinity;
  return Math.min(resumeAt, clock.deadline, silentAt);
}
