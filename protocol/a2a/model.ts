/** A2A 1.0's Task, Message, Part and Artifact as plain wire JSON: the one model inside the gateway. */
import * as z from "zod";
import { isBase64 } from "../encoding.ts";
import { type JsonObject, jsonObject } from "../json.ts";

export const STATE = {
  submitted: "TASK_STATE_SUBMITTED",
  working: "TASK_STATE_WORKING",
  inputRequired: "TASK_STATE_INPUT_REQUIRED",
  authRequired: "TASK_STATE_AUTH_REQUIRED",
  completed: "TASK_STATE_COMPLETED",
  failed: "TASK_STATE_FAILED",
  canceled: "TASK_STATE_CANCELED",
  rejected: "TASK_STATE_REJECTED",
} as const;

/** In the order of the proto's enum, which starts at 1. */
export const STATES_BY_NUMBER = [
  STATE.submitted,
  STATE.working,
  STATE.completed,
  STATE.failed,
  STATE.canceled,
  STATE.inputRequired,
  STATE.rejected,
  STATE.authRequired,
] as const;

export type TaskState = (typeof STATE)[keyof typeof STATE];

export function isTerminal(state: TaskState): boolean {
  return state === STATE.completed || state === STATE.failed || state === STATE.canceled || state === STATE.rejected;
}

export function isInterrupted(state: TaskState): boolean {
  return state === STATE.inputRequired || state === STATE.authRequired;
}

/** Whether the agent's turn is over: the task has ended, or waits for its caller. */
export function isSettled(state: TaskState): boolean {
  return isTerminal(state) || isInterrupted(state);
}

/** In one message, and in one reply. Each part costs some work that can't be paused. */
export const MAX_PARTS = 100_000;

const CONTENT_FIELDS = ["text", "raw", "url", "data"] as const;

/** An id that a caller chooses. SQLite would take two for one if they differed only in half of a surrogate pair. */
export const callersId = z
  .string()
  .max(512)
  .refine((id) => !/\p{Surrogate}/u.test(id), "an id must be Unicode text, without half of a surrogate pair");

export const partSchema = z
  .object({
    text: z.string().optional(),
    raw: z.string().refine(isBase64, { error: "expected base64", abort: true }).optional(),
    url: z.string().optional(),
    data: z.unknown().optional(),
    filename: z.string().optional(),
    mediaType: z.string().optional(),
    metadata: jsonObject.optional(),
  })
  .refine((part) => CONTENT_FIELDS.filter((field) => part[field] !== undefined).length === 1, {
    error: "a part has exactly one of text, raw, url and data",
    abort: true,
  });

export type Part = z.infer<typeof partSchema>;

export const messageSchema = z.object({
  messageId: z.string().min(1).max(512),
  contextId: z.string().max(512).optional(),
  taskId: z.string().max(512).optional(),
  role: z.enum(["ROLE_USER", "ROLE_AGENT"]),
  parts: z.array(partSchema).min(1, "a message needs at least one part"),
  metadata: jsonObject.optional(),
  extensions: z.array(z.string()).optional(),
  referenceTaskIds: z.array(z.string()).optional(),
});

export type Message = z.infer<typeof messageSchema>;

export interface Artifact {
  artifactId: string;
  name?: string;
  description?: string;
  parts: Part[];
  metadata?: JsonObject;
  extensions?: string[];
}

export interface TaskStatus {
  state: TaskState;
  message?: Message;
  timestamp: string;
}

export interface Task {
  id: string;
  contextId: string;
  status: TaskStatus;
  artifacts?: Artifact[];
  history?: Message[];
  metadata?: JsonObject;
}

/** A whole artifact or, with `append`, its next piece. */
export interface ArtifactChunk {
  artifact: Artifact;
  append?: boolean;
  lastChunk?: boolean;
}

/** The text of some parts, without a model's reasoning. */
export function textOf(parts: readonly Part[]): string {
  return parts.flatMap((part) => (part.text === undefined || isThought(part) ? [] : part.text)).join("\n");
}

export function dataOf(parts: readonly Part[]): unknown {
  return parts.find((part) => part.data !== undefined)?.data;
}

/** A2A has no standard mark for a model's reasoning. Google's ADK sets `adk_thought`, and others a flag or a type. */
const THOUGHT_FLAGS = ["adk_thought", "kagent_thought", "thought", "is_thought", "isThought", "thinking", "reasoning"];
const THOUGHT_TYPES: unknown[] = ["thought", "thinking", "reasoning"];
const TRUE: unknown[] = [true, "true", "True"];

export function isThought({ metadata }: { metadata?: JsonObject }): boolean {
  if (!metadata) return false;
  return THOUGHT_TYPES.includes(metadata.type) || THOUGHT_FLAGS.some((flag) => TRUE.includes(metadata[flag]));
}
