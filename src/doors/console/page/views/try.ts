/** Calls any skill as the operator, through the same A2A door as every other caller. */
import { messageOf } from "../../../../../protocol/errors.ts";
import { action } from "../action.ts";
import { path } from "../api.ts";
import { type Card, inputSchemaOf, loadCard } from "../card.ts";
import { type Child, h, nodesOf } from "../dom.ts";
import { Trial } from "../trial.ts";
import { alert, code, empty, field, heading } from "../widgets.ts";
import { loadAgents } from "./agents.ts";
import { messageFields, trialView } from "./trial.ts";

export function tryView(query: URLSearchParams, signal: AbortSignal): Child {
  const agent = h("select");
  const skill = h("select");
  const form = h("div", { class: "fields" }, h("p", { class: "loading" }, "Loading…"));
  const output = h("div", {}, empty("Nothing sent yet", "Progress, questions and the result appear here."));
  const showForm = (content: Child) => form.replaceChildren(...nodesOf(content));
  const fail = (error: unknown) => showForm(alert(messageOf(error)));
  let running = new AbortController();

  const start = (target: { agent: string; skill: string }) => {
    running.abort();
    running = new AbortController();
    const trial = new Trial({ ...target, signal: AbortSignal.any([signal, running.signal]) });
    output.replaceChildren(trialView(trial));
    return trial;
  };

  const chooseAgent = async () => {
    const name = agent.value;
    skill.replaceChildren();
    showForm([]);
    const { card, granted } = await loadCard(name, signal);
    if (name !== agent.value) return;
    if (!card?.skills.length) return showForm(alert(`${name} offers no skill now. Its page under Agents says why.`));
    fill(
      skill,
      card.skills.map(({ id }) => id),
      query.get("skill"),
    );
    skill.onchange = () => {
      const target = { agent: name, skill: skill.value };
      history.replaceState(null, "", path`#/try?agent=${name}&skill=${skill.value}`);
      showForm(
        granted.includes(target.skill)
          ? skillForm(card, target.skill, () => start(target))
          : alert("Your key may not call this. Add ", code(name), " to its caller's ", code("allow"), "."),
      );
    };
    skill.dispatchEvent(new Event("change"));
  };

  agent.onchange = () => chooseAgent().catch(fail);
  loadAgents(signal)
    .then(({ agents }) => {
      if (agents.length === 0) return showForm(alert("There is no agent to try. Add one to the configuration."));
      fill(
        agent,
        agents.map(({ name }) => name),
        query.get("agent"),
      );
      return chooseAgent();
    })
    .catch(fail);

  const choice = h("div", { class: "pair" }, field("Agent", agent), field("Skill", skill));
  return [
    heading("Try a skill"),
    h("div", { class: "columns" }, h("div", { class: "panel fields" }, choice, form), output),
  ];
}

function fill(select: HTMLSelectElement, values: string[], wanted: string | null): void {
  select.replaceChildren(...values.map((value) => h("option", { value, selected: value === wanted }, value)));
}

function skillForm(card: Card, id: string, start: () => Trial): HTMLElement {
  const { description, examples } = card.skills.find((skill) => skill.id === id) ?? {};
  const { elements, read } = messageFields({
    label: "Message",
    schema: inputSchemaOf(card, id),
    example: examples?.[0],
  });
  const run = async () => {
    const parts = read();
    void start().send(parts);
  };
  return action(
    { key: id, class: "fields", run },
    h("p", { class: "muted text" }, description),
    elements,
    h(
      "div",
      { class: "actions" },
      h("button", { class: "primary" }, "Send"),
      h("small", { class: "wide" }, "Ctrl+Enter"),
    ),
  );
}
