/** A context stays with the agent that it was handed over to. */
import { Grants } from "../access/grants.ts";
import type { Config } from "../config/schema.ts";
import type { Roster } from "../routing/roster.ts";
import type { Route } from "../routing/route.ts";
import type { Store, TaskQuery } from "../tasks/store.ts";
import type { Target, TaskRecord } from "../tasks/task.ts";
import { handsOffTo } from "./rights.ts";

export interface Conversation {
  config: Config;
  roster: Roster;
  store: Store;
  owner: string;
  contextId: string;
}

/** The latest task of a context, or the latest that was routed to one agent. */
export async function latestOf(
  { store, owner, contextId }: Conversation,
  query: Pick<TaskQuery, "agent"> = {},
): Promise<TaskRecord | undefined> {
  const [latest] = (await store.list({ ...query, owner, contextId, parent: null, limit: 1 })).tasks;
  return latest && (await store.load(latest.id))?.snapshot;
}

/**
 * Where a new message goes instead, if its route leads to either end of a handover in its context.
 * The task keeps the first agent as its route, whose grant and pin it goes by. A call of a tool stays what it is.
 */
export async function sequelOf(
  conversation: Conversation,
  route: Route,
): Promise<Pick<TaskRecord, "route" | "detours"> | undefined> {
  const { config, roster } = conversation;
  const isTool = ({ agent, skill }: Target) => roster.catalog.get(agent)?.offer(skill ?? "")?.skill.tool !== undefined;
  if (![...config.agents.values()].some((agent) => agent.handsOffTo) || isTool(route)) return undefined;
  const earlier = (await latestOf(conversation, { agent: route.agent })) ?? (await latestOf(conversation));
  const last = earlier?.detours?.findLast(({ from }) => from !== undefined);
  if (!earlier || last?.from === undefined || isTool(last)) return undefined;
  const { agent, skill, from } = last;
  if (route.agent === agent) {
    return earlier.route.agent === agent
      ? undefined
      : { route: { ...earlier.route, by: "context" }, detours: [{ agent, skill: route.skill, from }] };
  }
  const grants = new Grants(handsOffTo(config, [from, ...roster.members(from)]));
  const isAllowed = grants.coversAgent(agent) || (skill !== undefined && grants.covers({ agent, id: skill }));
  return route.agent === earlier.route.agent && isAllowed ? { route, detours: [{ agent, skill, from }] } : undefined;
}
