import type { ServerCapabilities } from "@modelcontextprotocol/server";
import { TASKS_EXTENSION } from "../../../../protocol/mcp/versions.ts";
import type { Feature, Scope } from "./scope.ts";

/** What a caller can really use at an address. Tools, logging and tasks are ours to give, whatever the agents have. */
export function capabilitiesOf(scope: Scope, era: "modern" | "legacy"): ServerCapabilities {
  const has = (feature: Feature, ...option: string[]) => scope.providers(feature, ...option).length > 0;
  // A gathered list also changes when an agent joins it.
  const listChanged = (feature: Feature) => scope.agent === undefined || has(feature, "listChanged");
  return {
    tools: { listChanged: true },
    logging: {},
    ...(has("prompts") && { prompts: { listChanged: listChanged("prompts") } }),
    ...(has("resources") && {
      resources: { listChanged: listChanged("resources"), subscribe: has("resources", "subscribe") },
    }),
    ...(has("completions") && { completions: {} }),
    ...(era === "modern" && { extensions: { [TASKS_EXTENSION]: {} } }),
  };
}
