import { dataOf, isInterrupted, isTerminal, type Part, STATE } from "../../../../../protocol/a2a/model.ts";
import { isObject, type JsonObject } from "../../../../../protocol/json.ts";
import { action } from "../action.ts";
import { type Child, h, patch } from "../dom.ts";
import { partsView } from "../parts.ts";
import { type Fields, schemaFields } from "../schema-fields.ts";
import type { Trial } from "../trial.ts";
import { alert, badge, field, stateBadge, taskLink } from "../widgets.ts";

/** Shows a trial's progress. */
export function trialView(trial: Trial): HTMLElement {
  const element = h("section", { class: "panel stack", "aria-label": "Reply" });
  let asked: Element | null = null;
  trial.onChange = () => {
    patch(element, render(trial));
    const answer = element.querySelector("form.fields");
    if (answer !== asked) answer?.querySelector<HTMLElement>("input, select, textarea, button")?.focus();
    asked = answer;
  };
  return element;
}

/** The form fields for a schema, or one text field if there is no schema. */
export function messageFields(options: { label: string; schema?: JsonObject; example?: string }): Fields<Part[]> {
  const { label, schema, example } = options;
  if (schema) {
    const { elements, read } = schemaFields(schema);
    return { elements, read: () => [{ data: read() }] };
  }
  const text = h("textarea", { rows: "3", required: true, placeholder: example });
  return { elements: [field(label, text)], read: () => [{ text: text.value }] };
}

function render(trial: Trial): Child {
  const { id, status, messages, artifacts, problem } = trial;
  const state = status?.state;
  const isOpen = state !== undefined && !isTerminal(state);
  const said = messages.map(({ number, kind, parts }) => {
    const shown = kind === "question" && schemaIn(parts) ? parts.filter(({ data }) => data === undefined) : parts;
    return h("div", { key: String(number), class: `remark ${kind}` }, partsView(shown));
  });
  return [
    h(
      "div",
      { class: "summary", key: "head" },
      h(
        "span",
        { role: "status" },
        state ? stateBadge({ state }) : problem ? badge("bad", "not sent") : badge("busy", "sending"),
      ),
      h(
        "div",
        { class: "actions" },
        id && taskLink(id, "See its trail"),
        isOpen && action({ key: "cancel", run: () => trial.cancel() }, h("button", { class: "danger" }, "Cancel")),
      ),
    ),
    said.length > 0 && h("div", { class: "remarks", key: "remarks", role: "log" }, said),
    [...artifacts].map(([key, parts]) => h("div", { key: `artifact ${key}` }, partsView(parts))),
    state && isInterrupted(state) && answerForm(trial),
    problem && alert(problem),
  ];
}

function answerForm(trial: Trial): HTMLElement {
  const { state, message } = trial.status ?? {};
  const schema = schemaIn(message?.parts ?? []);
  const example = state === STATE.authRequired ? "Say here when you have signed in" : undefined;
  const { elements, read } = messageFields({ label: "Your answer", schema, example });
  const run = async () => void trial.send(read());
  return action(
    { key: `answer ${message?.messageId}`, class: "fields", run },
    elements,
    h("div", { class: "actions" }, h("button", { class: "primary" }, "Answer")),
  );
}

/** A tool's question brings the schema of its answer as a data part. */
function schemaIn(parts: Part[]): JsonObject | undefined {
  const data = dataOf(parts);
  return isObject(data) && data.type === "object" && isObject(data.properties) ? data : undefined;
}
