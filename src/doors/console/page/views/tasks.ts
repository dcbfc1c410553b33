import { isTerminal, STATE } from "../../../../../protocol/a2a/model.ts";
import type { TaskList, TaskSummary } from "../../../admin/task-replies.ts";
import { get } from "../api.ts";
import { type Child, h, patch } from "../dom.ts";
import { live, STALE } from "../live.ts";
import { pager } from "../pager.ts";
import { duration, empty, field, heading, stateBadge, stateName, table, taskLink, time } from "../widgets.ts";
import { loadAgents } from "./agents.ts";

export function tasksView(query: URLSearchParams, signal: AbortSignal): Child {
  return [
    heading("Tasks", filters(query, signal)),
    live({
      signal,
      load: () => get<TaskList>(`admin/tasks?${query}`, signal),
      render: (page) => [
        page.tasks.length > 0 ? taskTable(page.tasks) : nothing(query),
        page.total > 0 && pager(page, { address: "#/tasks", query, noun: "task" }),
      ],
    }),
  ];
}

/** Edits `query` in place, so that the focus stays where it is. */
function filters(query: URLSearchParams, signal: AbortSignal): HTMLElement {
  const option = (name: string, value: string, text = value) =>
    h("option", { value, key: value, selected: (query.get(name) ?? "") === value }, text);
  const agentOptions = (names: string[]) =>
    [...new Set(["", ...names, ...query.getAll("agent")])].map((name) => option("agent", name, name || "any"));
  const states = Object.values(STATE).map((state) => option("state", state, stateName(state)));
  const state = h("select", { name: "state" }, option("state", "", "any"), states);
  const agent = h("select", { name: "agent" }, agentOptions([]));
  const owner = h("input", { name: "owner", type: "search", placeholder: "any", value: query.get("owner") ?? "" });
  // The list below reports a failure.
  loadAgents(signal).then(
    ({ agents }) => patch(agent, agentOptions(agents.map(({ name }) => name))),
    () => {},
  );
  const apply = (event: Event) => {
    event.preventDefault();
    query.delete("pageToken");
    for (const { name, value } of [state, agent, owner]) {
      if (value.trim()) query.set(name, value.trim());
      else query.delete(name);
    }
    history.replaceState(null, "", `#/tasks?${query}`);
    dispatchEvent(new Event(STALE));
  };
  const fields = [field("State", state), field("Agent", agent), field("Caller", owner)];
  return h("form", { class: "filters", role: "search", input: apply, submit: apply }, fields);
}

function nothing(query: URLSearchParams): HTMLElement {
  return query.size > 0
    ? empty("No task fits", h("a", { href: "#/tasks" }, "Clear the filters."))
    : empty("No tasks yet", "Each call through the gateway appears here. ", h("a", { href: "#/try" }, "Try a skill."));
}

function taskTable(tasks: TaskSummary[]): HTMLElement {
  const requestOf = ({ id, request }: TaskSummary) => taskLink(id, request || id);
  return table<TaskSummary>(tasks, ({ id }) => id, [
    { title: "State", cell: stateBadge },
    { title: "Request", class: "fill request", cell: requestOf },
    { title: "Agent", class: "target", cell: targetOf },
    { title: "Caller", class: "muted wide", cell: ({ owner }) => owner },
    { title: "Took", class: "number muted wide", cell: durationOf },
    { title: "Updated", class: "number muted wide", cell: ({ updatedAt }) => time(updatedAt) },
  ]);
}

export function targetOf({ routedTo, agent, skill }: TaskSummary): Child {
  return [routedTo !== agent && `${routedTo} → `, agent, skill && h("span", { class: "muted wide" }, ` / ${skill}`)];
}

export function durationOf({ state, createdAt, updatedAt }: TaskSummary): string {
  return duration((isTerminal(state) ? Date.parse(updatedAt) : Date.now()) - Date.parse(createdAt));
}
