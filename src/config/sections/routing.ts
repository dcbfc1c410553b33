import * as z from "zod";
import { messageOf } from "../../../protocol/errors.ts";
import {
  celCondition,
  type Facts,
  keywordCondition,
  patternCondition,
  type RouteCondition,
} from "../expressions/conditions.ts";
import { count, list, scalar } from "../units.ts";
import { endpointSetting, endpointsSetting } from "./model-endpoint.ts";

function compiles<T>(compile: (source: T) => RouteCondition) {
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

const semantic = z
  .strictObject({
    embeddings: endpointSetting.optional(),
    /** The cosine below which a card doesn't fit. */
    minScore: scalar.transform(Number).pipe(z.number("expected a number from 0 to 1").min(0).max(1)).optional(),
    model: endpointsSetting.optional(),
    /** How many skills the model chooses among. */
    candidates: count(1).pipe(z.number().max(100)).default(10),
  })
  .refine(({ embeddings, minScore }) => embeddings || minScore === undefined, {
    path: ["minScore"],
    error: "this needs routing.embeddings",
  });

export type SemanticSettings = z.output<typeof semantic>;

export const routingSettings = { routes: z.array(rule).default([]), routing: semantic.prefault({}) };

const compiled = new WeakMap<Rule, RouteCondition[]>();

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
