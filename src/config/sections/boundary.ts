import * as z from "zod";
import { refinePattern } from "../expressions/patterns.ts";
import { list } from "../units.ts";

/** What is looked for, from the most to the least: everything, nothing by its name, or only the gateway's secrets. */
export const REACHES = ["all", "shapes", "configured"] as const;

export type Reach = (typeof REACHES)[number];

const CONTEXT_FIELDS = ["summary", "done", "remaining", "params", "results", "refs", "history"] as const;

const pointers = list(
  z.string().regex(/^(?:\/|$)/, 'expected a JSON Pointer, such as /password, or "" for all'),
).default([]);

/** An agent's `boundary` setting: what may cross to it. */
export const boundaryPolicy = z.strictObject({
  oversize: z.enum(["spill", "reject"]).default("spill"),
  requests: z.enum(REACHES).optional(),
  replies: z.enum(REACHES).optional(),
  onSecret: z.enum(["strip", "reject"]).optional(),
  context: list(z.enum(CONTEXT_FIELDS)).default(CONTEXT_FIELDS.filter((field) => field !== "history")),
  metadata: list(z.string().min(1)).default(["*"]),
  allow: list(z.strictObject({ skill: z.string(), arguments: pointers, result: pointers })).default([]),
});

export type BoundaryPolicy = z.output<typeof boundaryPolicy>;

const pattern = z.strictObject({
  name: z.string().regex(/^[\w-]{1,64}$/, "a pattern's name is letters, digits, _ and -"),
  pattern: z.string().superRefine(refinePattern),
});

/** The gateway's own `boundary` setting: what else to strip. */
export const boundarySettings = {
  boundary: z
    .strictObject({ keys: list(z.string().min(1)).default([]), patterns: list(pattern).default([]) })
    .prefault({}),
};
