/** Hides the arguments that `perSkill.NAME.fixed` fills in. */
import { isObject, type JsonObject, pick } from "../protocol/json.ts";
import type { Tool } from "../protocol/mcp/tool.ts";
import { didYouMean } from "./names.ts";
import type { Skill } from "./profile.ts";
import { requiredOf } from "./schema.ts";

export type FixedArguments = Record<string, { fixed?: JsonObject }>;

/** The names of each skill's fixed arguments. Their values may be secrets, and stay out of the catalog. */
export function fixedNames(perSkill: FixedArguments = {}): Map<string, string[]> {
  return new Map(Object.entries(perSkill).flatMap(([id, { fixed }]) => (fixed ? [[id, Object.keys(fixed)]] : [])));
}

export function withoutArguments(skill: Skill, names: string[]): Skill {
  const isShown = (name: string) => !names.includes(name);
  const narrowed = (tool: Tool): Tool => {
    const { inputSchema } = tool;
    const required = inputSchema.required ? requiredOf(inputSchema).filter(isShown) : undefined;
    return { ...tool, inputSchema: { ...inputSchema, properties: pick(propertiesOf(tool), isShown) ?? {}, required } };
  };
  const { tool, hostTool, legacyTool } = skill;
  return {
    ...skill,
    tool: tool && narrowed(tool),
    hostTool: hostTool && narrowed(hostTool),
    legacyTool: legacyTool && narrowed(legacyTool),
  };
}

/** A misspelled name would leave the real argument to the caller. So such a skill is withheld, and this says why. */
export function whyUnfixable(id: string, { tool }: Skill, names: string[]): string | undefined {
  const known = tool ? Object.keys(propertiesOf(tool)) : [];
  const takesAny = tool && known.length === 0 && tool.inputSchema.additionalProperties !== false;
  const stray = takesAny ? undefined : names.find((name) => !known.includes(name));
  return (
    stray && `${id} is withheld: perSkill fixes ${stray}, which is none of its arguments.${didYouMean(stray, known)}`
  );
}

function propertiesOf({ inputSchema: { properties } }: Tool): JsonObject {
  return isObject(properties) ? properties : {};
}
