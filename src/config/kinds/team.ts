import * as z from "zod";
import { splitName } from "../../../cards/catalog.ts";
import { didYouMean } from "../../../cards/names.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { isObject } from "../../../protocol/json.ts";
import { resultsNamedIn, stepArguments, stepCondition } from "../expressions/steps.ts";
import type { Complain } from "../schema.ts";
import { count, flag, list, scalar } from "../units.ts";

const pass = z.enum(["value", "pointer", "stream"]);

const stepFields = z.strictObject({
  agent: z.string("expected an agent, or agent/skill"),
  name: z
    .string()
    .regex(/^[\w-]{1,48}$/, "a name is letters, digits, - and _")
    .optional(),
  when: scalar.optional(),
  optional: flag.default(false),
  arguments: z
    .union([z.string(), z.record(z.string(), scalar)], { error: "expected CEL, or names each with its CEL" })
    .optional(),
  pass: pass.optional(),
});

const step = z.preprocess(
  (written: string | z.input<typeof stepFields>) => (isObject(written) ? written : { agent: written }),
  stepFields,
);
const steps = list(step).refine(({ length }) => length > 0, "expected at least one agent");

/** The settings of pipelines and forks. */
export const teamSettings = {
  pipeline: steps.optional(),
  fork: steps.optional(),
  join: step.optional(),
  wait: z.union([z.enum(["all", "first"]), count(1)], { error: "expected all, first or a number" }).optional(),
  pass: pass.optional(),
};

export type TeamSettings = z.output<z.ZodObject<typeof teamSettings>>;

/** A step with its defaults filled in. */
export interface TeamStep extends Omit<z.output<typeof step>, "name" | "pass"> {
  /** Unique in its team. */
  name: string;
  skill: string | undefined;
  pass: z.output<typeof pass>;
  /** Where it is written, within its team's settings. */
  path: (string | number)[];
}

/** A team's steps, with `join` last. One without a name has its agent's, and a number if that is taken. */
export function stepsOf({ pipeline, fork, join, pass = "value" }: TeamSettings): TeamStep[] {
  const written = [
    ...(pipeline ?? fork ?? []).map((step, index) => ({ ...step, path: [pipeline ? "pipeline" : "fork", index] })),
    ...(join ? [{ ...join, path: ["join"] }] : []),
  ];
  const taken = new Set(written.map(({ name }) => name));
  return written.map((step) => {
    const target = splitName(step.agent);
    let name = step.name ?? target.agent;
    for (let number = 2; step.name === undefined && taken.has(name); number++) name = `${target.agent}_${number}`;
    taken.add(name);
    return { ...step, ...target, name, pass: step.pass ?? pass };
  });
}

/** How many of a fork's branches must give a result. */
export function quorumOf({ wait = "all" }: TeamSettings, branches: number): number {
  return wait === "all" ? branches : wait === "first" ? 1 : wait;
}

/** Checks what a team's settings say of each other, and their CEL. */
export function checkTeam(team: TeamSettings, complain: Complain): void {
  const { fork, join } = team;
  const all = stepsOf(team);
  if (fork && quorumOf(team, fork.length) > fork.length) complain(["wait"], `the fork has ${fork.length} branches`);
  if (fork && all.some(({ pass }) => pass === "stream")) complain(["fork"], "only a pipeline's steps pass a stream");

  for (const [index, { name, path, when, arguments: args = {} }] of all.entries()) {
    const before = all.slice(0, index).map((earlier) => earlier.name);
    if (before.includes(name)) complain([...path, "name"], `another step is named ${name}`);
    const known = !fork || (join && index === fork.length) ? before : [];
    const check = (at: string[], source: string, compile: (source: string) => unknown) => {
      try {
        compile(source);
      } catch (error) {
        complain([...path, ...at], messageOf(error).split("\n")[0] ?? "");
      }
      const unknown = resultsNamedIn(source).find((named) => !known.includes(named));
      if (unknown) complain([...path, ...at], `no earlier step is named ${unknown}.${didYouMean(unknown, known)}`);
    };
    if (when !== undefined) check(["when"], when, stepCondition);
    if (typeof args === "string") check(["arguments"], args, stepArguments);
    else for (const [key, source] of Object.entries(args)) check(["arguments", key], source, stepArguments);
  }
}
