/** What agents answer, read liberally: only what we need is required. */
import * as z from "zod";
import { jsonObject } from "../json.ts";
import { partSchema, STATE } from "./model.ts";

const id = z.string().optional();
const metadata = jsonObject.optional();

const message = z.object({ contextId: id, parts: z.array(partSchema).default([]), metadata });

const artifact = z.object({
  artifactId: z.string().default("result"),
  name: z.string().optional(),
  description: z.string().optional(),
  parts: z.array(partSchema).default([]),
  metadata,
  extensions: z.array(z.string()).optional(),
});

export const taskReply = z.object({
  id: z.string(),
  contextId: id,
  status: z.object({ state: z.enum(STATE), message: message.optional() }),
  artifacts: z.array(artifact).optional(),
  metadata,
});

export const sendReply = z.union([z.object({ task: taskReply }), z.object({ message })], {
  error: "expected a task or a message",
});
