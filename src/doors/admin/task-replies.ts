/** The admin API's replies about tasks. The console and the command line read them. */
import * as z from "zod";
import { partSchema, STATE } from "../../../protocol/a2a/model.ts";
import { claimsSchema } from "../../../protocol/handle/claims.ts";

const state = z.enum(STATE);
const time = z.iso.datetime();

export const taskSummarySchema = z.object({
  id: z.string(),
  contextId: z.string(),
  parent: z.string().optional(),
  owner: z.string(),
  /** The current agent. After a handover it differs from `routedTo`. */
  agent: z.string(),
  routedTo: z.string(),
  skill: z.string().optional(),
  state,
  isEscalated: z.boolean(),
  /** Set while it waits for something that no answer can give. */
  awaits: z.enum(["approve", "confirm", "connect"]).optional(),
  error: z.string().optional(),
  /** Previews of the first message, and of the result or else the latest status. */
  request: z.string(),
  result: z.string(),
  createdAt: time,
  updatedAt: time,
});

export const taskListSchema = z.object({
  tasks: z.array(taskSummarySchema),
  /** A search, or a list with `until`, is not counted. */
  total: z.int().optional(),
  nextPageToken: z.string().optional(),
});

const sealSchema = z.object({
  sha256: z.string(),
  /** Why the handle, its receipt or its stored request does not verify. Empty if all do. */
  faults: z.array(z.object({ code: z.string(), message: z.string() })),
  /** What was handed over. Present only if the handle's signature is valid. */
  payload: claimsSchema.shape.payload.optional(),
  /** Set if that is not the stored message as it stands, as after middleware or a handover. */
  isRewritten: z.boolean().optional(),
  /** Set if the agent signed its reply. It is `unchecked` if the agent's keys could not be had. */
  receipt: z.enum(["checked", "unchecked"]).optional(),
});

const legSchema = z.object({
  /** An `unsent` leg ended before it reached its agent, and of a `missing` one the store has lost the row. */
  kind: z.enum(["handoff", "team", "unsent", "operator", "missing"]).default("handoff"),
  task: z.string(),
  /** Counts the task's handoffs. A leg that is `unsent` or an operator's has the number of the one before it. */
  number: z.int(),
  /** How many levels the leg's task is below the requested task. */
  depth: z.int(),
  cause: z.enum(["request", "step", "delegation", "handover", "answer", "retry", "reroute", "operator"]),
  from: z.string(),
  to: z.string(),
  outcome: state,
  startedAt: time,
  endedAt: time.optional(),
  stripped: z.array(z.object({ path: z.string(), rule: z.string() })),
  /** Why it failed, what is known of its work, and what followed. */
  error: z.object({ code: z.string(), message: z.string(), fate: z.string(), next: z.string() }).optional(),
  question: z.string().optional(),
  /** What the operator in `to` answered, in place of the agent. */
  answer: z.string().optional(),
  /** Only a handoff has a seal, and one that is missing has a broken one. */
  seal: sealSchema.optional(),
});

const eventSchema = z.looseObject({
  type: z.enum(["failure", "refused-step", "question", "reroute", "decision", "operator", "cancel", "team"]),
  task: z.string(),
  agent: z.string(),
  time,
  by: z.string().optional(),
  action: z.string().optional(),
  kind: z.string().optional(),
  policy: z.string().optional(),
  isAllowed: z.boolean().optional(),
  reason: z.string().optional(),
});

export const taskDetailSchema = z.object({
  task: taskSummarySchema,
  request: z.array(partSchema),
  /** The parts of the latest status message. */
  message: z.array(partSchema),
  artifacts: z.array(z.object({ artifactId: z.string(), name: z.string().optional(), parts: z.array(partSchema) })),
  /** The tasks under it, at any depth. */
  descendants: z.array(taskSummarySchema),
  /** Depth first: each leg is followed by the legs that it led to. */
  trail: z.array(legSchema),
  /** All that happened without a handle, oldest first. */
  events: z.array(eventSchema).default([]),
  /** Whether the tree was truncated because it is too large. */
  isCut: z.boolean(),
});

export type TaskSummary = z.infer<typeof taskSummarySchema>;
export type TaskList = z.infer<typeof taskListSchema>;
export type TrailEntry = z.infer<typeof legSchema>;
export type TaskDetail = z.infer<typeof taskDetailSchema>;
