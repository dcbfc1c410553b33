import * as z from "zod";
import { list } from "../units.ts";
import { cacheSettings } from "./common.ts";
import { defineKind } from "./kind.ts";

const strategy = z.enum(["round-robin", "least-connections", "weighted"]);

export type Strategy = z.output<typeof strategy>;

/** A pool has no factory: dispatch chooses a member and hands off to it. */
export const poolKind = defineKind({
  name: "pool",
  settings: {
    pool: list(z.string()).optional().describe("Agents that share the work."),
    strategy: strategy.optional().describe("How the pool chooses a member."),
    ...cacheSettings,
  },
  members: ({ pool = [] }) =>
    pool.map((agent, index) => ({ agent, path: ["pool", index], rewrite: (change) => (pool[index] = change(agent)) })),
  check({ perSkill = {} }, { complain }) {
    for (const [skill, { fixed }] of Object.entries(perSkill)) {
      if (fixed) complain(["perSkill", skill, "fixed"], "a pool has no arguments of its own; set this on each member");
    }
  },
});
