import { isObject } from "../../../../../protocol/json.ts";
import { action } from "../action.ts";
import { get, path, post } from "../api.ts";
import { type Card, inputSchemaOf, loadCard } from "../card.ts";
import { type Child, h } from "../dom.ts";
import { live } from "../live.ts";
import { jsonView, webLink } from "../parts.ts";
import { agentLink, alert, code, empty, facts, heading, section } from "../widgets.ts";
import { type AgentSummary, healthOf, loadOf } from "./agents.ts";

export function agentView(name: string, signal: AbortSignal): Child {
  return [
    heading(name, h("a", { class: "button", href: path`#/tasks?agent=${name}` }, "Its tasks")),
    live({
      signal,
      pollInterval: () => 5000,
      load: () => Promise.all([get<AgentSummary>(path`admin/agents/${name}`, signal), loadCard(name, signal)]),
      render: ([agent, { card }]) => [
        card && h("p", { class: "lead" }, card.description),
        [agent.problem, ...agent.warnings].map((problem) => problem && alert(problem)),
        h("div", { class: "panel summary" }, factsOf(agent, card), drainAction(agent)),
        card
          ? [skillsOf(name, card), h("details", {}, h("summary", {}, "The card as JSON"), jsonView(card))]
          : empty("No card yet", "It appears once the agent answers. Check its address, and that it is running."),
      ],
    }),
  ];
}

function factsOf(agent: AgentSummary, card: Card | undefined): HTMLElement {
  const address = card?.supportedInterfaces[0]?.url;
  return facts({
    Health: healthOf(agent),
    Load: loadOf(agent),
    Kind: agent.kind,
    Members: agent.members?.map((member) => [agentLink(member), " "]),
    "Registered by": agent.registeredBy,
    Name: card?.name !== agent.name && card?.name,
    Version: card?.version,
    Provider: card?.provider?.organization,
    Documentation: card?.documentationUrl && webLink(card.documentationUrl),
    A2A: address && code(address),
  });
}

function drainAction({ name, draining }: AgentSummary): HTMLElement {
  const verb = draining ? "undrain" : "drain";
  const title = draining ? "Give it new tasks again" : "Give it no new tasks, and let the running ones finish";
  return action(
    { key: verb, run: () => post(path`admin/agents/${name}/${verb}`) },
    h("button", { title }, draining ? "Undrain" : "Drain"),
  );
}

function skillsOf(agent: string, card: Card): HTMLElement {
  const items = card.skills.map(({ id, description }) => {
    const properties = inputSchemaOf(card, id)?.properties;
    const signature = isObject(properties) && h("span", { class: "muted" }, `(${Object.keys(properties).join(", ")})`);
    return h(
      "li",
      { key: id, class: "summary" },
      h("div", {}, h("h3", { class: "mono" }, id, signature), h("p", { class: "muted text" }, description)),
      h("a", { class: "button", href: path`#/try?agent=${agent}&skill=${id}`, "aria-label": `Try ${id}` }, "Try"),
    );
  });
  return section(
    "Skills",
    items.length > 0
      ? h("ul", { class: "rows" }, items)
      : empty("No skills on offer", "It has none, or they are withheld. ", h("a", { href: "#/drift" }, "See drift.")),
  );
}
