import * as z from "zod";
import { jsonObject } from "../json.ts";

export const CARD_PATH = "/.well-known/agent-card.json";

/** A field that we can do without: a wrong one is dropped rather than costing the whole card. */
const spare = <T>(schema: z.ZodType<T>) => schema.optional().catch(undefined);
const text = spare(z.string());
const texts = spare(z.array(z.string()));

export const skillSchema = z.object({
  id: z.string().min(1),
  name: text,
  description: text,
  tags: texts,
  examples: texts,
  inputModes: texts,
  outputModes: texts,
});

/** An agent's card as we read it, in the shape of 1.0 or of 0.3. */
export const foreignCardSchema = z.object({
  name: z.string(),
  description: text,
  version: text,
  provider: spare(z.object({ organization: z.string(), url: z.string() })),
  documentationUrl: text,
  iconUrl: text,
  url: text,
  protocolVersion: text,
  supportedInterfaces: spare(
    z.array(z.object({ url: z.string(), protocolBinding: text, protocolVersion: text, tenant: text })),
  ),
  capabilities: spare(
    z.object({
      streaming: spare(z.boolean()),
      extensions: spare(z.array(z.object({ uri: z.string(), params: spare(jsonObject) }))),
    }),
  ),
  defaultInputModes: texts,
  defaultOutputModes: texts,
  skills: z.array(z.unknown()).catch([]),
});

export type ForeignCard = z.infer<typeof foreignCardSchema>;
