/** An ended task as the end of a call. */

import { textOf } from "../../../../protocol/a2a/model.ts";
import { isObject, type JsonObject } from "../../../../protocol/json.ts";
import { resultForVersion, resultFromTask } from "../../../../protocol/mcp/results.ts";
import type { ToolResult } from "../../../../protocol/mcp/tool.ts";
import { mcpMetadata } from "../../../../protocol/metadata.ts";
import type { TaskRecord } from "../../../tasks/task.ts";
import type { McpClient } from "../envelope.ts";
import { missingCapability, type RpcOutcome } from "../errors.ts";
import type { McpRequest } from "../services.ts";

export function complete({ era, version }: McpClient, result: ToolResult): { result: JsonObject } {
  return { result: era === "modern" ? { ...result, resultType: "complete" } : resultForVersion(result, version) };
}

export async function outcomeOf({ services }: McpRequest, client: McpClient, task: TaskRecord): Promise<RpcOutcome> {
  if (client.era === "modern" && task.error?.reason === "MISSING_CLIENT_CAPABILITY") {
    const required = mcpMetadata(task.metadata)?.requiredCapabilities;
    return missingCapability(textOf(task.status.message?.parts ?? []), isObject(required) ? required : {});
  }
  return complete(client, resultFromTask(await services.tasks.show(task, { historyLength: 0 }), client.era));
}
