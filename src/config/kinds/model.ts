import * as z from "zod";
import { messageOf } from "../../../protocol/errors.ts";
import { jsonObject } from "../../../protocol/json.ts";
import { checkPattern } from "../../boundary/text/patterns.ts";
import { schemaCheck } from "../../kinds/model/structured.ts";
import type { Complain } from "../schema.ts";
import { endpointsSetting } from "../sections/model-endpoint.ts";
import { count, flag, list, scalar } from "../units.ts";

const pattern = scalar.superRefine((source, context) => {
  const message = checkPattern(source);
  if (message) context.addIssue({ code: "custom", message });
});

const schema = jsonObject.superRefine((written, context) => {
  try {
    schemaCheck(written);
  } catch (error) {
    context.addIssue({ code: "custom", message: `expected a JSON Schema (${messageOf(error)})` });
  }
});

const guardrail = z
  .strictObject({
    match: pattern.optional(),
    forbid: pattern.optional(),
    schema: schema.optional(),
    judge: z.string().optional(),
    rule: z.string().optional(),
  })
  .refine(
    ({ match, forbid, schema, judge }) => [match, forbid, schema, judge].filter((it) => it !== undefined).length === 1,
    "a guardrail has one of match, forbid, schema and judge",
  );

const skill = z.strictObject({
  id: z.string().regex(/^[\w.-]{1,128}$/, "an id is letters, digits and . _ -"),
  name: z.string().optional(),
  description: z.string(),
  tags: list(scalar).default([]),
  examples: list(scalar).optional(),
});

const guardrails = z.strictObject({
  input: list(guardrail).default([]),
  output: list(guardrail).default([]),
  retries: count(0).default(2),
});

const memory = z.strictObject({
  turns: count(0).pipe(z.number().max(100)).default(10),
  notes: flag.default(false),
});

/** The settings of model agents. None has a default here, since no other agent may have them. */
export const modelSettings = {
  model: endpointsSetting.optional(),
  instructions: z.string().optional(),
  tools: list(z.string()).optional(),
  skills: list(skill)
    .refine((skills) => new Set(skills.map(({ id }) => id)).size === skills.length, "two skills have the same id")
    .optional(),
  maxSteps: count(1).pipe(z.number().max(1000)).optional(),
  maxTokens: count(1).optional(),
  maxCost: z.coerce.number<number | string>().positive().optional(),
  maxResultLength: count(100).optional(),
  output: schema.optional(),
  guardrails: guardrails.optional(),
  memory: memory.optional(),
};

export type Guardrail = z.output<typeof guardrail>;
export type WrittenSettings = z.output<z.ZodObject<typeof modelSettings>>;
export type ModelSettings = ReturnType<typeof withDefaults>;
type Path = (string | number)[];

export function withDefaults(written: WrittenSettings) {
  return {
    ...written,
    model: written.model ?? [],
    tools: written.tools ?? [],
    skills: written.skills ?? [],
    maxSteps: written.maxSteps ?? 25,
    maxResultLength: written.maxResultLength ?? 32_000,
    guardrails: written.guardrails ?? guardrails.parse({}),
    memory: written.memory ?? memory.parse({}),
  };
}

/** The tools and judges of a model agent, as `agent` or `agent/skill`, each with the place where it is written. */
export function helpersOf({ tools = [], guardrails }: WrittenSettings): { name: string; path: Path }[] {
  const judges = (side: "input" | "output") =>
    (guardrails?.[side] ?? []).flatMap(({ judge: name }, index) =>
      name === undefined ? [] : { name, path: ["guardrails", side, index, "judge"] },
    );
  return [...tools.map((name, index) => ({ name, path: ["tools", index] })), ...judges("input"), ...judges("output")];
}

/** A valve that could never close is a mistake. */
export function checkModel({ model = [], maxCost }: WrittenSettings, complain: Complain): void {
  const unpriced = model.find(({ price }) => price === undefined);
  if (maxCost !== undefined && unpriced) complain(["maxCost"], `the model ${unpriced.name} has no price; give it one`);
}
