/** A skill that takes a free message, as an MCP tool. */
import * as z from "zod";
import { callersId, type Part, partSchema } from "../protocol/a2a/model.ts";
import { WaybillError } from "../protocol/errors.ts";
import { anyObject, check, type JsonObject } from "../protocol/json.ts";
import type { Tool } from "../protocol/mcp/tool.ts";
import type { Skill } from "./profile.ts";

const file = z.strictObject({
  url: z.string().optional().describe("Where the file is."),
  raw: z.string().optional().describe("Or its bytes, in base64."),
  text: z.string().optional().describe("Or its text."),
  filename: z.string().optional(),
  mediaType: z.string().optional(),
});

const input = z.strictObject({
  message: z.string().describe("What you want, in plain words."),
  data: anyObject.optional().describe("Structured input."),
  files: z.array(file).optional(),
  // The model chooses the contextId, since a result's own is in `_meta`, which models don't see.
  contextId: callersId
    .optional()
    .describe("Calls with the same contextId are one conversation. To begin one, make up a unique id."),
});

const { $schema: _dialect, ...inputSchema } = z.toJSONSchema(input);

export function messageTool({ id, name, description, examples = [] }: Skill): Tool {
  const samples = examples.slice(0, 3).map((example) => JSON.stringify(example));
  const hint = samples.length > 0 ? `\n\nFor example: ${samples.join(", ")}` : "";
  return { name: id, title: name, description: description + hint, inputSchema };
}

export function messageFromArguments(args: JsonObject): { parts: Part[]; contextId: string | undefined } {
  const { message, data, files = [], contextId } = check(input, args, "INVALID_ARGUMENTS", "arguments");
  const parts: Part[] = [
    ...(message ? [{ text: message }] : []),
    ...(data ? [{ data }] : []),
    ...files.map((entry, index) => check(partSchema, entry, "INVALID_ARGUMENTS", `file ${index}`)),
  ];
  if (parts.length === 0) throw new WaybillError("INVALID_ARGUMENTS", "The message is empty.");
  return { parts, contextId: contextId || undefined };
}
