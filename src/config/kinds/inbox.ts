import * as z from "zod";
import { jsonObject } from "../../../protocol/json.ts";
import { count, duration, list } from "../units.ts";
import { brokerSetting } from "./broker.ts";
import { cacheSettings } from "./common.ts";
import { defineKind } from "./kind.ts";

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
const inboxSetting = z.strictObject({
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

/** An agent whose workers pull its tasks. */
export const inboxKind = defineKind({
  name: "inbox",
  settings: { inbox: inboxSetting.optional(), ...cacheSettings },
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
