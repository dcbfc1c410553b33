/** The arguments of `waybill__read`, which a preview and each page spell out for the next call. */

import * as z from "zod";

export const READ = "waybill__read";

const MAX_POINTER = 1024;

export const readInput = z.object({
  taskId: z.string().describe("The id that the partial result gave."),
  pointer: z
    .string()
    .max(MAX_POINTER)
    .regex(/^(\/|$)/, "expected a JSON Pointer, which begins with /")
    .optional()
    .describe(
      "A JSON Pointer, such as /structuredContent/rows/0. It may go on into text that is JSON: /content/0/text/rows. " +
        "Leave it out to read the result's text.",
    ),
  unit: z
    .enum(["characters", "items"])
    .optional()
    .describe("What offset and limit count. By default items for an array, and otherwise characters."),
  offset: z.number().int().min(0).optional().describe("Where the page begins. By default 0."),
  limit: z.number().int().min(1).optional().describe("The most to give. By default as much as fits in a page."),
});

export type ReadArguments = z.infer<typeof readInput>;

export function callToRead(args: ReadArguments): string {
  return `call ${READ} with ${JSON.stringify(args)}`;
}

export function textBlock(text: string) {
  return { type: "text", text };
}

/** Whether a block is one that a model takes in whole or not at all. */
export function isMedia({ type }: Record<string, unknown>): boolean {
  return type === "image" || type === "audio";
}
