import * as z from "zod";
import { splitName } from "../../../cards/catalog.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { jsonObject } from "../../../protocol/json.ts";
import { refinePattern } from "../expressions/patterns.ts";
import { schemaCheck } from "../expressions/schemas.ts";
import { endpointsSetting } from "../sections/model-endpoint.ts";
import { count, flag, list, scalar } from "../units.ts";
import { skillId, skillList } from "./common.ts";
import { defineKind, type Member } from "./kind.ts";

const pattern = scalar.superRefine(refinePattern);

const schema = jsonObject.superRefine((written, context) => {
  try {
    schemaCheck(written);
  } catch (error) {
    context.addIssue({ code: "custom", message: `expected a JSON Schema (${messageOf(error)})` });
  }
});

const guardrail = z
  .strictObject({
    match: pattern.optional().describe("A pattern that the text must have."),
    forbid: pattern.optional().describe("A pattern that the text must not have."),
    schema: schema.optional().describe("A JSON Schema that the data must fit."),
    judge: z.string().optional().describe("An agent or agent/skill that decides."),
    rule: z.string().optional().describe("The rule in words."),
  })
  .refine(
    ({ match, forbid, schema, judge }) => [match, forbid, schema, judge].filter((it) => it !== undefined).length === 1,
    "a guardrail has one of match, forbid, schema and judge",
  );

const skill = z.strictObject({
  id: skillId,
  name: z.string().optional().describe("What it is called."),
  description: z.string().describe("What it does, as its card says."),
  tags: list(scalar).default([]).describe("Words that help to find the skill."),
  examples: list(scalar).optional().describe("Requests that the skill is for."),
});

const guardrails = z.strictObject({
  input: list(guardrail).default([]).describe("Checks of the request."),
  output: list(guardrail).default([]).describe("Checks of the result."),
  retries: count(0).default(2).describe("How many more tries are made."),
});

const memory = z.strictObject({
  turns: count(0).pipe(z.number().max(100)).default(10).describe("How many earlier turns it sees."),
  notes: flag.default(false).describe("Lets it keep notes."),
});

/** The settings of model agents. None has a default here, since no other agent may have them. */
const modelSettings = {
  model: endpointsSetting.optional(),
  instructions: z.string().optional().describe("The system prompt."),
  tools: list(z.string()).optional().describe("What the model may call: agent or agent/skill."),
  skills: skillList(skill).optional(),
  maxSteps: count(1).pipe(z.number().max(1000)).optional().describe("Calls of the model for one task."),
  maxTokens: count(1).optional().describe("Tokens for one task."),
  maxCost: z.coerce
    .number<number | string>()
    .positive()
    .optional()
    .describe("The cost of one task, in the currency of price."),
  maxResultLength: count(100).optional().describe("How much of a tool's result the model sees."),
  output: schema.optional().describe("A JSON Schema that its result must fit."),
  guardrails: guardrails.optional().describe("Checks of what it gets and gives."),
  memory: memory.optional().describe("What it remembers of a conversation."),
};

export type Guardrail = z.output<typeof guardrail>;
export type WrittenSettings = z.output<z.ZodObject<typeof modelSettings>>;
export type ModelSettings = ReturnType<typeof withDefaults>;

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

/** A model with other agents as its tools. */
export const modelKind = defineKind({
  name: "model",
  settings: modelSettings,
  hasSteps: true,
  credentials: ({ model }) => [model],
  members: ({ tools = [], guardrails }) => [
    ...tools.map(
      (tool, index): Member => ({
        ...splitName(tool),
        path: ["tools", index],
        rewrite: (change) => (tools[index] = change(tool)),
      }),
    ),
    ...judgesOf("input", guardrails?.input),
    ...judgesOf("output", guardrails?.output),
  ],
  check({ model = [], maxCost, boundary: { allow, requests, replies } }, { complain }) {
    // Without a price the cost would stay at zero, and `maxCost` would never be reached.
    const unpriced = model.find(({ price }) => price === undefined);
    if (maxCost !== undefined && unpriced)
      complain(["maxCost"], `the model ${unpriced.name} has no price; give it one`);
    for (const [key, isSet] of Object.entries({ allow: allow.length > 0, requests, replies })) {
      if (isSet) complain(["boundary", key], "no secret is let through to a model");
    }
  },
});

function judgesOf(side: "input" | "output", guardrails: Guardrail[] = []): Member[] {
  return guardrails.flatMap((guardrail, index): Member[] => {
    const { judge } = guardrail;
    if (judge === undefined) return [];
    const path = ["guardrails", side, index, "judge"];
    return [{ ...splitName(judge), path, rewrite: (change) => (guardrail.judge = change(judge)) }];
  });
}
