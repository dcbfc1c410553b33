import { messageOf } from "../../../../protocol/errors.ts";
import { type Child, h, patch } from "./dom.ts";
import { STALE } from "./live.ts";
import { alert } from "./widgets.ts";

export interface ActionOptions {
  /** Must include all that `run` depends on, since a live region keeps a form while its key stays the same. */
  key: string;
  class?: string;
  run(): Promise<unknown>;
}

/** A form that runs once at a time, and shows why it failed. */
export function action({ run, ...attributes }: ActionOptions, ...children: Child[]): HTMLFormElement {
  const problem = h("div", { class: "problem" });
  const form = h("form", { class: "action", ...attributes }, children, problem);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    patch(problem, []);
    await run().catch((error: unknown) => patch(problem, alert(messageOf(error))));
    form.ariaBusy = null;
    dispatchEvent(new Event(STALE));
  });
  form.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
    if (key === "Enter" && (ctrlKey || metaKey)) form.requestSubmit();
  });
  return form;
}
