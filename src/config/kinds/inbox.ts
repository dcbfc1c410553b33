import * as z from "zod";
import { jsonObject } from "../../../protocol/json.ts";
import type { Complain, Config } from "../schema.ts";
import { count, duration, list } from "../units.ts";
import { brokerSetting } from "./broker.ts";

const skillFields = z.strictObject({
  id: z.string().regex(/^[\w.-]{1,128}$/, "an id is letters, digits and . _ -"),
  description: z.string().optional(),
  tags: list(z.string()).default([]),
  examples: list(z.string()).optional(),
  inputSchema: jsonObject.optional(),
});

const skill = z.preprocess(
  (given: z.input<typeof skillFields> | string) => (typeof given === "string" ? { id: given } : given),
  skillFields,
);

/** An agent's `inbox` setting. */
export const inboxSetting = z.strictObject({
  workers: list(z.string()).default([]),
  skills: list(skill)
    .refine((skills) => new Set(skills.map(({ id }) => id)).size === skills.length, "two skills have the same id")
    .default([]),
  lease: duration.prefault("30s"),
  deliveries: count(1).pipe(z.number().max(100)).default(3),
  capacity: count(1).default(10_000),
  transport: brokerSetting.optional(),
});

export type InboxSetting = z.output<typeof inboxSetting>;

/** With `oauth`, a worker may be the subject of a token, whom the configuration doesn't list. */
export function checkWorkers({ agents, callers, oauth }: Config, complain: Complain): void {
  if (!callers || oauth) return;
  for (const [name, { inbox }] of agents) {
    for (const [index, worker] of inbox?.workers.entries() ?? []) {
      if (Object.hasOwn(callers, worker)) continue;
      complain(["agents", name, "inbox", "workers", index], `no caller is named ${worker}; add it, with a key`);
    }
  }
}
