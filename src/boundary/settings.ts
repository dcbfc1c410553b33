import * as z from "zod";
import { list } from "../config/units.ts";

export const CONTEXT_FIELDS = ["summary", "done", "remaining", "params", "results", "refs", "history"] as const;

const pointers = list(z.string().regex(/^\//, "expected a JSON Pointer, such as /password")).default([]);

/** An agent's `boundary` setting: what may cross to it. */
export const boundaryPolicy = z.strictObject({
  oversize: z.enum(["spill", "reject"]).default("spill"),
  onSecret: z.enum(["strip", "reject"]).default("strip"),
  context: list(z.enum(CONTEXT_FIELDS)).default(CONTEXT_FIELDS.filter((field) => field !== "history")),
  allow: list(z.strictObject({ skill: z.string(), arguments: pointers, result: pointers })).default([]),
});

export type BoundaryPolicy = z.output<typeof boundaryPolicy>;

/** The gateway's own `boundary` setting: what else to strip. */
export const boundarySettings = { boundary: z.strictObject({}).prefault({}) };
