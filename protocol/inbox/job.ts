import { type Part, STATE } from "../a2a/model.ts";
import type { HandleClaims, SendHandle } from "../handle/claims.ts";
import { check, isObject, type JsonObject } from "../json.ts";
import { fromJson, toJson } from "../json-text/number.ts";
import { type Claim, type WorkReport, workReportSchema } from "./wire.ts";

/** One turn of a task, read from its verified handle. */
export interface Job {
  /** The text parts, joined. */
  text: string;
  /** The first data part. For a skill with an `inputSchema`, the checked arguments. */
  data: unknown;
  parts: Part[];
  skill: string | undefined;
  context: JsonObject | undefined;
  /** The earlier messages, if this one answers a question. Otherwise it is empty. */
  history: NonNullable<Claim["history"]>;
  /** Counts from 1. Above 1, another worker may have done some of the work. `claims.jti` is the same each time. */
  delivery: number;
  /** The parent of the worker's own spans, as the headers that W3C Trace Context defines. */
  trace: Claim["trace"];
  handle: SendHandle;
  claims: HandleClaims;
  /** Aborted when the lease is lost, as it is when the task is canceled or out of time. */
  signal: AbortSignal;
  /** Reports progress. Resolves once the gateway has accepted or refused the report. */
  progress(text: string): Promise<void>;
}

/**
 * Returns text, any other JSON as data, or `{ parts, state? }`. The state `TASK_STATE_INPUT_REQUIRED` makes the
 * parts a question. Throwing fails the task.
 */
export type JobFunction = (job: Job) => unknown;

const lastReportSchema = workReportSchema.refine(({ state }) => state !== STATE.working, "a job can't end as working");

export function reportOf(returned: unknown): WorkReport {
  const result: unknown = fromJson(toJson(returned ?? { parts: [] }));
  const { state = STATE.completed, parts } =
    isObject(result) && Array.isArray(result.parts)
      ? result
      : { parts: [typeof result === "string" ? { text: result } : { data: result }] };
  return check(lastReportSchema, { state, parts }, "INVALID_AGENT_RESPONSE", "result");
}
