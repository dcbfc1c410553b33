/** A trail as rows on one time axis. Each unfolds to what was handed over, what was stripped, and its seal. */
import { isTerminal } from "../../../../protocol/a2a/model.ts";
import type { CheckedHandoff, TaskDetail, TaskSummary } from "../../../doors/admin/task-replies.ts";
import { type Child, h } from "../dom.ts";
import { jsonView, marked, partsView } from "../parts.ts";
import { badge, code, count, duration, empty, facts, stateBadge, taskLink, time, toneOf } from "../widgets.ts";

const MOST_INDENTS = 6;

interface Axis {
  start: number;
  end: number;
}

export function timeline({ task, descendants, trail }: TaskDetail): HTMLElement {
  if (trail.length === 0) {
    const why = isTerminal(task.state) ? "The task ended before it reached an agent." : "It waits for its agent.";
    return empty("Nothing was handed off", why);
  }
  const times = trail.flatMap(({ startedAt, endedAt }) => [startedAt, endedAt ?? startedAt]).map(Date.parse);
  const isOpen = trail.some(({ endedAt }) => endedAt === undefined) && !isTerminal(task.state);
  const axis = { start: Math.min(...times), end: Math.max(...times, isOpen ? Date.now() : 0) };
  const under = new Map(descendants.map((one) => [one.id, one]));
  const latest = new Map(trail.map((handoff) => [handoff.task, handoff]));
  const rows = trail.map((handoff) => {
    const own = under.get(handoff.task);
    const result = latest.get(handoff.task) === handoff ? own?.result : undefined;
    const key = `${handoff.task} ${handoff.number}`;
    return h("li", { key }, h("details", {}, row(handoff, axis), particulars(handoff, own, result)));
  });
  const scale = h("span", { class: "scale" }, h("span", {}, "0"), h("span", {}, duration(axis.end - axis.start)));
  const titles = [h("span", {}, "Handoff"), scale, ["Took", "Outcome", "Seal"].map((title) => h("span", {}, title))];
  return h("ol", { class: "timeline rows" }, h("li", { class: "titles", "aria-hidden": "true" }, titles), rows);
}

export function sealsOf(trail: CheckedHandoff[]): Child {
  const broken = trail.filter(({ faults }) => faults.length > 0).length;
  if (broken > 0) return badge("bad", `${broken} of ${trail.length} broken`);
  return trail.length > 0 && h("span", { class: "seal" }, `${trail.length} of ${trail.length} verified`);
}

function row(handoff: CheckedHandoff, axis: Axis): HTMLElement {
  const { depth, cause, from, to, outcome, stripped, faults } = handoff;
  const start = Date.parse(handoff.startedAt);
  const end = handoff.endedAt === undefined ? axis.end : Date.parse(handoff.endedAt);
  const share = (span: number) => `${(100 * span) / Math.max(1, axis.end - axis.start)}%`;
  const bar = h("span", { class: `bar ${toneOf(outcome)}` });
  bar.style.setProperty("--from", share(start - axis.start));
  bar.style.setProperty("--span", share(end - start));
  const who = h(
    "span",
    { class: "who" },
    h("span", {}, h("span", { class: "muted" }, `${from} → `), h("strong", {}, to)),
    cause !== "request" && cause !== "step" && h("span", { class: "tag" }, cause),
    stripped.length > 0 && h("mark", { class: "tag" }, `${stripped.length} stripped`),
  );
  who.style.setProperty("--depth", String(Math.min(depth, MOST_INDENTS)));
  return h(
    "summary",
    {},
    who,
    h("span", { class: "track" }, bar),
    h("span", { class: "number" }, duration(end - start)),
    stateBadge({ state: outcome }),
    faults.length > 0 ? badge("bad", "broken") : h("span", { class: "seal" }, "verified"),
  );
}

function particulars(handoff: CheckedHandoff, own: TaskSummary | undefined, result: string | undefined): HTMLElement {
  const { payload, stripped, faults, sha256, startedAt } = handoff;
  const whole = payload && ("ref" in payload ? { parts: [payload] } : payload);
  const findings = stripped.map(({ path, rule }) => h("div", {}, h("mark", {}, rule), " at ", code(path)));
  const list = facts({
    Skill: whole?.skill && code(whole.skill),
    Sent: whole && partsView(whole.parts),
    Brief:
      whole?.context &&
      h("details", {}, h("summary", {}, count(Object.keys(whole.context).length, "field")), jsonView(whole.context)),
    Result: result && marked(result),
    Stripped: findings.length > 0 && findings,
    Faults: faults.length > 0 && faults.map((fault) => h("div", {}, code(fault.code), ` ${fault.message}`)),
    Sealed: [time(startedAt), " ", h("code", { class: "muted", title: "The handle's SHA-256" }, sha256)],
    Task: own && taskLink(own.id),
  });
  return h("div", { class: "particulars" }, list);
}
