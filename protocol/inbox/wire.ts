/** The messages between a worker and an inbox. */
import * as z from "zod";
import { MAX_PARTS, partSchema, STATE } from "../a2a/model.ts";
import { MAX_RECEIPT_BYTES } from "../handle/receipt.ts";
import { boundedList } from "../json.ts";

/** A Durable Object's SQL query takes at most 100 parameters. */
const MAX_SKILLS = 64;

export const wantedSchema = z.strictObject({
  /** Claims only work for these skills, and work that names no skill. By default, any work. */
  skills: z.array(z.string().min(1).max(128)).max(MAX_SKILLS).optional(),
  /** Claims only the handle with this id. */
  jti: z.string().max(128).optional(),
});

export const claimSchema = z.object({
  lease: z.string(),
  handle: z.string(),
  /** Seconds for which the lease holds, from now and from each report. */
  ttl: z.number().positive(),
  /** Counts from 1. */
  delivery: z.int(),
  /** The W3C trace context of the handoff, if the task has a trace. */
  trace: z.object({ traceparent: z.string(), tracestate: z.string().optional() }).optional(),
  /** The handle's parts, with the secrets that `allow` lets through. Present only if there are such secrets. */
  parts: z.array(partSchema).optional(),
  /** The earlier messages, if the handle holds an answer. Another worker may have asked the question. */
  history: z.array(z.object({ role: z.enum(["ROLE_USER", "ROLE_AGENT"]), parts: z.array(partSchema) })).optional(),
});

export const workReportSchema = z.strictObject({
  state: z.enum(STATE).exclude(["submitted"]),
  parts: boundedList(z.array(partSchema), MAX_PARTS).optional(),
  /** The worker's signature over a question or a result. */
  receipt: z.string().max(MAX_RECEIPT_BYTES).optional(),
});

export type ClaimFilter = z.infer<typeof wantedSchema>;
export type Claim = z.infer<typeof claimSchema>;
export type WorkReport = z.infer<typeof workReportSchema>;
