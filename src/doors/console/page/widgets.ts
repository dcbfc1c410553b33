/** Small components that the views share. */
import { STATE, type TaskState } from "../../../../protocol/a2a/model.ts";
import type { TaskSummary } from "../../admin/task-replies.ts";
import { path } from "./api.ts";
import { type Child, h } from "./dom.ts";

export type Tone = "good" | "busy" | "warn" | "bad" | "idle";

const TONES: Record<TaskState, Tone> = {
  [STATE.submitted]: "busy",
  [STATE.working]: "busy",
  [STATE.inputRequired]: "warn",
  [STATE.authRequired]: "warn",
  [STATE.completed]: "good",
  [STATE.failed]: "bad",
  [STATE.rejected]: "bad",
  [STATE.canceled]: "idle",
};

export function badge(tone: Tone, text: string): HTMLElement {
  return h("span", { class: `badge ${tone}` }, text);
}

export function toneOf(state: TaskState): Tone {
  return TONES[state];
}

export function stateName(state: TaskState): string {
  return state.replace("TASK_STATE_", "").replace("_", " ").toLowerCase();
}

export function stateBadge({ state, isEscalated }: Pick<TaskSummary, "state"> & { isEscalated?: boolean }) {
  return isEscalated ? badge("warn", "escalated") : badge(TONES[state], stateName(state));
}

export function alert(...children: Child[]): HTMLElement {
  return h("p", { class: "alert", role: "alert" }, children);
}

export function empty(title: string, ...advice: Child[]): HTMLElement {
  return h("div", { class: "empty", key: "empty" }, h("strong", {}, title), h("p", {}, advice));
}

export function heading(title: Child, ...beside: Child[]): HTMLElement {
  return h("div", { class: "heading" }, h("h1", {}, title), beside);
}

export function section(title: string, ...children: Child[]): HTMLElement {
  return h("section", { key: title }, h("h2", {}, title), children);
}

export function facts(entries: Record<string, Child>): HTMLElement {
  const given = Object.entries(entries).filter(([, value]) => value);
  const items = given.map(([name, value]) => h("div", { key: name }, h("dt", {}, name), h("dd", {}, value)));
  return h("dl", { class: "facts" }, items);
}

export interface Column<Row> {
  title: string;
  class?: string;
  cell(row: Row): Child;
}

export function table<Row>(rows: Row[], keyOf: (row: Row) => string, columns: Column<Row>[]): HTMLElement {
  const titles = columns.map((column) => h("th", { scope: "col", class: column.class }, column.title));
  const cellsOf = (row: Row) => columns.map((column) => h("td", { class: column.class }, column.cell(row)));
  const body = rows.map((row) => h("tr", { key: keyOf(row) }, cellsOf(row)));
  return h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, body));
}

export function field(label: Child, control: HTMLElement, hint?: Child): HTMLElement {
  return h("div", { class: "field" }, h("label", {}, h("span", {}, label), control), hint && h("small", {}, hint));
}

export function code(text: string): HTMLElement {
  return h("code", {}, text);
}

export function taskLink(id: string, text: Child = code(id)): HTMLElement {
  return h("a", { href: path`#/tasks/${id}` }, text);
}

export function agentLink(name: string): HTMLElement {
  return h("a", { href: path`#/agents/${name}` }, name);
}

export function count(number: number, noun: string): string {
  return `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
}

export function time(iso: string): HTMLElement {
  const date = new Date(iso);
  const isToday = date.toDateString() === new Date().toDateString();
  const day = isToday ? {} : ({ month: "short", day: "numeric" } as const);
  const text = date.toLocaleTimeString([], { ...day, hour12: false });
  return h("time", { datetime: iso, title: iso }, text);
}

export function duration(milliseconds: number): string {
  const seconds = Math.max(0, milliseconds) / 1000;
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60
    ? `${minutes} min ${Math.floor(seconds % 60)} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}
