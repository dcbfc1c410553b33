import type { Tool } from "../../../protocol/mcp/tool.ts";
import type { Visit } from "../visit.ts";

export function listedTools(_visit: Visit, tools: Tool[]): Tool[] {
  return tools;
}
