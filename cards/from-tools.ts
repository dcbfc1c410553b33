import { messageOf } from "../protocol/errors.ts";
import { check, isObject, valueAt } from "../protocol/json.ts";
import { mirroredArguments } from "../protocol/mcp/headers.ts";
import { type Tool, toolSchema } from "../protocol/mcp/tool.ts";
import { KEY, withoutOurKeys } from "../protocol/metadata.ts";
import { readVia, type Skill } from "./profile.ts";
import { reviewSchema } from "./schema.ts";

/** Converts a server's tools to skills. An invalid tool is withheld, since it would make clients reject the list. */
export function skillsFromTools(tools: readonly unknown[]): { skills: Skill[]; warnings: string[] } {
  const skills = new Map<string, Skill>();
  const warnings: string[] = [];
  for (const definition of tools) {
    const label = `Tool ${JSON.stringify(valueAt(definition, ["name"]) ?? "without a name")}`;
    try {
      const { tool, remarks } = readTool(definition);
      if (skills.has(tool.name)) throw new Error("an earlier tool has the same name");
      warnings.push(...remarks.map((remark) => `${label}: ${remark}.`));
      skills.set(tool.name, skillFromTool(tool));
    } catch (error) {
      warnings.push(`${label} is withheld: ${messageOf(error).replace(/\.$/, "")}.`);
    }
  }
  return { skills: [...skills.values()], warnings };
}

/** Checks a tool's definition, and throws if it can't be offered. */
export function readTool(definition: unknown): { tool: Tool; remarks: string[] } {
  // Servers write null for a field that they don't have, and leave out the schema of a tool without arguments.
  const fields = Object.entries(isObject(definition) ? definition : {}).filter(([, value]) => value !== null);
  const tool = check(toolSchema, { inputSchema: {}, ...Object.fromEntries(fields) }, "INVALID_AGENT_RESPONSE", "tool");
  tool.inputSchema = { type: "object", ...tool.inputSchema };
  if (tool.inputSchema.type !== "object") throw new Error("its inputSchema is not of type object");
  if (valueAt(tool, ["execution", "taskSupport"]) === "required") throw new Error("it needs MCP's legacy tasks");
  mirroredArguments(tool.inputSchema);
  return { tool, remarks: [tool.inputSchema, tool.outputSchema].flatMap((schema) => reviewSchema(schema)) };
}

export function skillFromTool(listed: Tool): Skill {
  const via = readVia(listed._meta?.[KEY.via]);
  const tool = via ? { ...listed, _meta: withoutOurKeys(listed._meta) } : listed;
  const name = tool.title || tool.name;
  return { id: tool.name, name, description: tool.description || name, tags: ["tool"], tool, via };
}
