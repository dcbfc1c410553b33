import * as z from "zod";
import { splitName } from "../../cards/catalog.ts";
import { didYouMean } from "../../cards/names.ts";
import { messageOf } from "../../protocol/errors.ts";
import { list, scalar } from "../config/units.ts";
import { type Condition, celCondition, type Facts, keywordCondition, patternCondition } from "./conditions.ts";

function compiles<T>(compile: (source: T) => Condition) {
  return (source: T, context: z.RefinementCtx) => {
    try {
      compile(source);
    } catch (error) {
      context.addIssue({ code: "custom", message: messageOf(error).split("\n")[0] });
    }
  };
}

const rule = z
  .strictObject({
    keywords: list(scalar).superRefine(compiles(keywordCondition)).optional(),
    pattern: scalar.superRefine(compiles(patternCondition)).optional(),
    when: scalar.superRefine(compiles(celCondition)).optional(),
    to: z.string("expected an agent, or agent/skill"),
  })
  .refine(({ keywords, pattern, when }) => keywords || pattern || when, "a route needs keywords, pattern or when");

export type Rule = z.output<typeof rule>;

export const routingSettings = { routes: z.array(rule).default([]) };

/** Checks that every rule leads to an agent. */
export function checkRoutes(
  { routes, agents }: { routes: Rule[]; agents: ReadonlyMap<string, unknown> },
  complain: (path: (string | number)[], message: string) => void,
): void {
  for (const [index, { to }] of routes.entries()) {
    const { agent } = splitName(to);
    if (agents.has(agent)) continue;
    complain(["routes", index, "to"], `no agent is named ${agent}.${didYouMean(agent, agents.keys())}`);
  }
}

const compiled = new WeakMap<Rule, Condition[]>();

/** Whether a message meets every condition of a rule. */
export function applies(rule: Rule, facts: Facts): boolean {
  const { keywords, pattern, when } = rule;
  const conditions = compiled.get(rule) ?? [
    ...(keywords ? [keywordCondition(keywords)] : []),
    ...(pattern ? [patternCondition(pattern)] : []),
    ...(when ? [celCondition(when)] : []),
  ];
  compiled.set(rule, conditions);
  return conditions.every((holds) => holds(facts));
}
