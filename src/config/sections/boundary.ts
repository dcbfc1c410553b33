import * as z from "zod";
import { refinePattern } from "../expressions/patterns.ts";
import { list } from "../units.ts";

/** What is scanned for, widest first: every rule, all but field names, or only the gateway's own secrets. */
export const SCAN_LEVELS = ["all", "shapes", "configured"] as const;

export type ScanLevel = (typeof SCAN_LEVELS)[number];

const CONTEXT_FIELDS = ["summary", "done", "remaining", "params", "results", "refs", "history"] as const;

const pointers = list(
  z.string().regex(/^(?:\/|$)/, 'expected a JSON Pointer, such as /password, or "" for all'),
).default([]);

export const boundaryPolicy = z.strictObject({
  oversize: z
    .enum(["spill", "reject"])
    .default("spill")
    .describe("For a payload too large for a handle: spill it to a blob, or reject it."),
  requests: z
    .enum(SCAN_LEVELS)
    .optional()
    .describe(
      "What is looked for in its requests: all, shapes (nothing by name), or configured (the gateway's secrets).",
    ),
  replies: z
    .enum(SCAN_LEVELS)
    .optional()
    .describe(
      "What is looked for in its replies: all, shapes (nothing by name), or configured (the gateway's secrets).",
    ),
  onSecret: z
    .enum(["strip", "reject"])
    .optional()
    .describe("strip also strips a tool's arguments, where they would be refused. reject refuses a message too."),
  context: list(z.enum(CONTEXT_FIELDS))
    .default(CONTEXT_FIELDS.filter((field) => field !== "history"))
    .describe("The fields of waybill/context that it gets."),
  metadata: list(z.string().min(1)).default(["*"]).describe("The metadata keys that it gets. * stands for any text."),
  allow: list(
    z.strictObject({
      skill: z.string().describe("The tool. * stands for any text."),
      arguments: pointers.describe("JSON Pointers into its arguments, with * for any step. Each covers all below it."),
      result: pointers.describe('JSON Pointers into its result, with * for any step. "" covers all of it, text too.'),
    }),
  )
    .default([])
    .describe("Where a tool rightly takes or gives a secret."),
});

export type BoundaryPolicy = z.output<typeof boundaryPolicy>;

const pattern = z.strictObject({
  name: z
    .string()
    .regex(/^[\w-]{1,64}$/, "a pattern's name is letters, digits, _ and -")
    .describe("Names the rule in the marker and the trail."),
  pattern: z.string().superRefine(refinePattern).describe("A regular expression, in RE2's syntax."),
});

export const boundarySettings = {
  boundary: z
    .strictObject({
      keys: list(z.string().min(1)).default([]).describe("More names of fields that hold a secret."),
      patterns: list(pattern).default([]).describe("More shapes of secrets."),
    })
    .prefault({})
    .describe("What may cross to an agent, and what is a secret."),
};
