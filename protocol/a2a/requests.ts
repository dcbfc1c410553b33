import * as z from "zod";
import { jsonObject } from "../json.ts";
import { messageSchema } from "./model.ts";

const historyLength = z.int().min(0).optional();

export const sendMessageRequest = z.object({
  message: messageSchema,
  configuration: z
    .object({
      acceptedOutputModes: z.array(z.string()).optional(),
      historyLength,
      returnImmediately: z.boolean().optional(),
    })
    .optional(),
  metadata: jsonObject.optional(),
});

export const getTaskRequest = z.object({ id: z.string().min(1), historyLength });
