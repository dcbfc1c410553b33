import { isVisibleTo, usesApps } from "../../../../protocol/mcp/apps.ts";
import type { TaskRecord } from "../../../tasks/task.ts";
import { openedAgents } from "../apps/opened.ts";
import type { Scope } from "../lists/scope.ts";

/** Whether a page of an MCP App may be what gets a task's result. A page can't read on, so it needs the whole. */
export async function mayReachPage(scope: Scope, { route: { agent, skill = "" } }: TaskRecord): Promise<boolean> {
  const listing = scope.services.directory.catalog.get(agent);
  const tool = (listing?.hostOffer(skill) ?? listing?.offer(skill))?.tool;
  // A host doesn't say whether its model or its page has made a call.
  if (!tool || !(usesApps(tool) || (scope.pages.agents.has(agent) && isVisibleTo("app", tool)))) return false;
  // Some hosts never declare the extension. Reading a page shows what they are.
  return scope.isHost || (await openedAgents(scope)).includes(agent);
}
