import type { Part } from "../../../../../protocol/a2a/model.ts";
import { action } from "../action.ts";
import { get, path, post } from "../api.ts";
import { type Child, h } from "../dom.ts";
import { live } from "../live.ts";
import { pager } from "../pager.ts";
import { partsView } from "../parts.ts";
import { agentLink, code, empty, facts, heading, taskLink, time } from "../widgets.ts";
import { loadAgents } from "./agents.ts";

interface Escalation {
  taskId: string;
  owner: string;
  agent: string;
  skill?: string;
  since: string;
  failure?: { code: string; message: string };
  parts?: Part[];
}

interface Page {
  escalations: Escalation[];
  total: number;
  nextPageToken?: string;
}

export function loadEscalations(query: URLSearchParams | string, signal: AbortSignal): Promise<Page> {
  return get(`admin/escalations?${query}`, signal);
}

export function escalationsView(query: URLSearchParams, signal: AbortSignal): Child {
  return [
    heading("Escalations"),
    live({
      signal,
      load: () => Promise.all([loadEscalations(query, signal), loadAgents(signal)]),
      render([page, { agents }]) {
        if (page.total === 0) {
          const setting = code("onFailure: { then: escalate }");
          return empty("Nothing waits for you", "A task comes here when an agent with ", setting, " fails it.");
        }
        const names = agents.map(({ name }) => name);
        return [
          page.escalations.map((escalation) => escalationView(escalation, names)),
          pager(page, { address: "#/escalations", query, noun: "escalation" }),
        ];
      },
    }),
  ];
}

function escalationView(escalation: Escalation, agents: string[]): HTMLElement {
  const { taskId, owner, agent, skill, since, failure, parts = [] } = escalation;
  const order = (name: string, more: () => object, ...controls: Child[]) =>
    action({ key: name, run: () => post(path`admin/escalations/${taskId}`, { action: name, ...more() }) }, controls);
  const others = agents.filter((name) => name !== agent).map((name) => h("option", {}, name));
  const to = h("select", { required: true, "aria-label": "Reroute to" }, h("option", { value: "" }, "Agent…"), others);
  const text = h("input", { required: true, "aria-label": "Your answer", placeholder: "Answer in its place" });
  return h(
    "article",
    { class: "panel stack", key: taskId },
    facts({
      Agent: [agentLink(agent), skill && h("span", { class: "muted" }, ` / ${skill}`)],
      Caller: owner,
      Since: time(since),
      Task: taskLink(taskId),
    }),
    partsView(parts),
    failure && h("p", { class: "alert" }, code(failure.code), ` ${failure.message}`),
    h(
      "div",
      { class: "actions" },
      order("retry", () => ({}), h("button", { class: "primary" }, "Retry")),
      order("reroute", () => ({ to: to.value }), to, h("button", {}, "Reroute")),
      order("answer", () => ({ parts: [{ text: text.value }] }), text, h("button", {}, "Answer")),
      order("fail", () => ({}), h("button", { class: "danger" }, "Fail")),
    ),
  );
}
