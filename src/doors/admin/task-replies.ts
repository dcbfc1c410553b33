/** What the admin API says of tasks. The console and the command line read it. */
import * as z from "zod";
import { partSchema, STATE } from "../../../protocol/a2a/model.ts";
import { claimsSchema } from "../../../protocol/handle/claims.ts";

const state = z.enum(STATE);
const time = z.iso.datetime();

const taskSummarySchema = z.object({
  id: z.string(),
  contextId: z.string(),
  parent: z.string().optional(),
  owner: z.string(),
  /** Where its work goes now, which after a handover is not where it was routed. */
  agent: z.string(),
  routedTo: z.string(),
  skill: z.string().optional(),
  state,
  isEscalated: z.boolean(),
  error: z.string().optional(),
  /** The beginning of its first message, and of its result or else its latest status. */
  request: z.string(),
  result: z.string(),
  createdAt: time,
  updatedAt: time,
});

export const taskListSchema = z.object({
  tasks: z.array(taskSummarySchema),
  total: z.int(),
  nextPageToken: z.string().optional(),
});

const sealSchema = z.object({
  sha256: z.string(),
  /** Why the handle does not verify against the gateway's keys. Empty if it does. */
  faults: z.array(z.object({ code: z.string(), message: z.string() })),
  /** What was handed over, from a handle whose signature holds. */
  payload: claimsSchema.shape.payload.optional(),
});

/** One handoff, or one team's work. */
const legSchema = z.object({
  task: z.string(),
  number: z.int(),
  /** How many tasks lie between its own and the one that was asked for, counting its own. */
  depth: z.int(),
  cause: z.enum(["request", "step", "delegation", "handover", "answer", "retry"]),
  from: z.string(),
  to: z.string(),
  outcome: state,
  startedAt: time,
  endedAt: time.optional(),
  stripped: z.array(z.object({ path: z.string(), rule: z.string() })),
  /** A team has none, since its work stays inside the gateway. */
  seal: sealSchema.optional(),
});

export const taskDetailSchema = z.object({
  task: taskSummarySchema,
  request: z.array(partSchema),
  /** Of its latest status. */
  message: z.array(partSchema),
  artifacts: z.array(z.object({ artifactId: z.string(), name: z.string().optional(), parts: z.array(partSchema) })),
  /** The tasks under it, at any depth. */
  descendants: z.array(taskSummarySchema),
  /** Each is followed by those that it led to. */
  trail: z.array(legSchema),
  /** Whether the tree is too large to be given whole. */
  isCut: z.boolean(),
});

export type TaskSummary = z.infer<typeof taskSummarySchema>;
export type TaskList = z.infer<typeof taskListSchema>;
export type Leg = z.infer<typeof legSchema>;
export type TaskDetail = z.infer<typeof taskDetailSchema>;
