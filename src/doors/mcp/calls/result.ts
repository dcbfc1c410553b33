/** An ended task as the end of a call. */
import { textOf } from "../../../../protocol/a2a/model.ts";
import { isObject, type JsonObject } from "../../../../protocol/json.ts";
import { resultForVersion, resultFromTask } from "../../../../protocol/mcp/results.ts";
import type { ToolResult } from "../../../../protocol/mcp/tool.ts";
import { mcpRider } from "../../../../protocol/metadata.ts";
import type { TaskRecord } from "../../../tasks/task.ts";
import type { Visit } from "../../http/request-context.ts";
import type { Client } from "../envelope.ts";
import { missingCapability, type Outcome } from "../errors.ts";

export function complete({ era, version }: Client, result: ToolResult): { result: JsonObject } {
  return { result: era === "modern" ? { ...result, resultType: "complete" } : resultForVersion(result, version) };
}

export async function outcomeOf({ core }: Visit, client: Client, task: TaskRecord): Promise<Outcome> {
  if (client.era === "modern" && task.error?.reason === "MISSING_CLIENT_CAPABILITY") {
    const required = mcpRider(task.metadata)?.requiredCapabilities;
    return missingCapability(textOf(task.status.message?.parts ?? []), isObject(required) ? required : {});
  }
  return complete(client, resultFromTask(await core.tasks.show(task, { historyLength: 0 }), client.era));
}
