/** Which of the secrets in a tool's arguments a person may be asked about. */
import type { ContextBoundary } from "../../boundary/boundary.ts";
import { IN_DATA } from "../../boundary/refusals.ts";
import type { DetailedFinding } from "../../boundary/stripping/sweep.ts";
import { MAX_FINDINGS } from "../../boundary/stripping/sweep.ts";
import { kindOf } from "../../config/agents.ts";
import type { TaskRecord } from "../../tasks/task.ts";
import { targetOf } from "../../tasks/task.ts";
import { choiceOf } from "../handoff/allowances.ts";
import type { ClearingOptions } from "../handoff/clear-request.ts";
import { asksBy, hasOwnPage } from "./consent.ts";

type Asker = Pick<TaskRecord, "owner" | "route" | "detours" | "turns" | "delegator" | "above">;

/** Whether a new task should hold the secrets that were found in its arguments, to ask about them. */
export function mayAskAbout(
  sightings: DetailedFinding[],
  task: Asker,
  options: Pick<ClearingOptions, "settings" | "directory">,
): boolean {
  const { settings, directory } = options;
  const { agent, skill = "" } = targetOf(task);
  const isInArguments = sightings.some(({ path }) => IN_DATA.test(path));
  const isOffered = sightings.length < MAX_FINDINGS && !sightings.some(({ isConfigured }) => isConfigured);
  if (!isInArguments || !isOffered || choiceOf(task) !== "named" || !directory.catalog.has(agent)) return false;
  const names = [agent, ...directory.members(agent)];
  const isTool =
    directory.catalog.get(agent)?.offer(skill)?.skill.tool !== undefined ||
    names.slice(1).every((name) => kindOf(directory.config(name)).hasOnlyTools);
  const isDecided = names.some(
    (name) => directory.config(name).boundary.onSecret !== undefined || kindOf(directory.config(name)).hasSteps,
  );
  return isTool && !isDecided && (asksBy(task, "form") || (asksBy(task, "url") && hasOwnPage(task, settings().config)));
}

/** The keys and tokens that this gateway issues are known by their shape alone. */
export function holdsOurOwn(secrets: string[], boundary: ContextBoundary): boolean {
  return secrets.some((secret) => boundary.strip(secret).findings.some(({ rule }) => rule.startsWith("waybill-")));
}
