import * as z from "zod";
import { jsonObject } from "../../../protocol/json.ts";
import { count, duration, list } from "../units.ts";
import { brokerSetting } from "./broker.ts";
import { cacheSettings, skillId, skillList } from "./common.ts";
import { defineKind } from "./kind.ts";

const skillFields = z.strictObject({
  id: skillId,
  description: z.string().optional().describe("What it does, as its card says."),
  tags: list(z.string()).default([]).describe("Words that help to find the skill."),
  examples: list(z.string()).optional().describe("Requests that the skill is for."),
  inputSchema: jsonObject.optional().describe("A JSON Schema for the arguments."),
});

const skill = z.preprocess(
  (given: z.input<typeof skillFields> | string) => (typeof given === "string" ? { id: given } : given),
  skillFields,
);

const inboxSetting = z.strictObject({
  workers: list(z.string()).default([]).describe("The callers that may claim its tasks."),
  skills: skillList(skill).default([]),
  lease: duration.prefault("30s").describe("How long a claim holds without a report."),
  deliveries: count(1).pipe(z.number().max(100)).default(3).describe("How often a task is given out before it fails."),
  capacity: count(1).default(10_000).describe("How many tasks may wait."),
  transport: brokerSetting.optional().describe("A Redis or Kafka broker that carries its tasks."),
});

export type InboxSetting = z.output<typeof inboxSetting>;

export const inboxKind = defineKind({
  name: "inbox",
  settings: { inbox: inboxSetting.optional().describe("An agent whose workers pull its tasks."), ...cacheSettings },
  isPulled: true,
  credentials: ({ inbox }) => [inbox?.transport],
  // A task whose lease runs out is delivered again, unless the operator says that this is not safe.
  defaults: { repeatable: true },
  check({ inbox }, { complain, mayBeCaller }) {
    for (const [index, worker] of inbox?.workers.entries() ?? []) {
      if (!mayBeCaller(worker))
        complain(["inbox", "workers", index], `no caller is named ${worker}; add it, with a key`);
    }
  },
});
