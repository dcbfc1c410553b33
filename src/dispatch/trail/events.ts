/** Records in a task's trail what no handle shows. A call that simply succeeds leaves nothing here. */
import { type Part, STATE } from "../../../protocol/a2a/model.ts";
import { toJson } from "../../../protocol/json-text/number.ts";
import { traitsOf } from "../../config/agents.ts";
import type { Settings } from "../../settings.ts";
import type { AppliedEvent, TaskObserver } from "../../tasks/observer.ts";
import { targetOf } from "../../tasks/task.ts";
import { REFUSED_STEP, type RefusedStep, type TrailEvent, type TrailRow } from "../../tasks/trail.ts";

const MAX_TEXT = 4000;

export function trailEvents(settings: () => Settings): TaskObserver {
  const isTeam = (agent: string) => traitsOf(settings().config.agents.get(agent)).staysInside === true;
  return {
    entries(change) {
      const { task, before, sequence, at } = change;
      const after = before.handoff?.number ?? 0;
      return eventsOf(change, isTeam).map((event, index) => {
        const name = `${String(sequence).padStart(10, "0")}/${index}`;
        return { log: "trail", body: { ...event, task: task.id, name, at, after } satisfies TrailRow };
      });
    },
  };
}

function eventsOf(change: AppliedEvent, isTeam: (agent: string) => boolean): TrailEvent[] {
  const { event, before, task, outcome, setback } = change;
  const open = before.handoff?.isOpen ? before.handoff : undefined;
  const place = { agent: open?.agent ?? targetOf(before).agent, handoff: open?.number };
  const events: TrailEvent[] = [];

  if (event.type === "handed-off" && event.leads && isTeam(event.handoff.agent)) {
    events.push({ type: "team", agent: event.handoff.agent, handoff: event.handoff.number, state: STATE.working });
  }
  if (event.type === "decided" && before.pending) {
    const { kind, policy, agent } = before.pending;
    const { by, isAllowed, reason } = event;
    events.push({ type: "decision", agent, kind, policy, by, isAllowed, reason });
  }
  if (event.type === "answered" && event.by !== undefined) {
    events.push({ type: "operator", ...place, by: event.by, action: "reply", text: textIn(event.turn.content.parts) });
  }
  if (event.type === "journaled") {
    const refused = Object.entries(event.entries).filter(([name]) => name.startsWith(REFUSED_STEP));
    for (const [, entry] of refused as [string, RefusedStep][]) {
      events.push({ type: "refused-step", ...entry, message: cut(entry.message) });
    }
  }
  // An open handoff's outcome shows that its caller has canceled it.
  if (event.type === "canceled" && (event.by !== undefined || !open)) {
    events.push({ type: "cancel", ...place, by: event.by });
  }

  if (event.type === "resolved") {
    const { by, failureAction: action } = event;
    const text = action.type === "answer" ? textIn(action.parts) : undefined;
    events.push({ type: "operator", ...place, by, action: action.type, text });
  } else if (setback) {
    const { code, message, fate } = setback.failure;
    events.push({ type: "failure", ...place, code, message: cut(message), fate, next: setback.action.type });
  } else if (task.error && !before.error) {
    // A handover that is refused ends a task whose handoff has gone well.
    const message = textIn(task.status.message?.parts);
    const { agent } = place;
    events.push({ type: "failure", agent, code: task.error.code, message, fate: "unsent", next: "fail" });
  } else if (task.awaits && outcome?.state === STATE.failed) {
    const message = `${task.awaits.agent} wants its caller to connect.`;
    events.push({ type: "failure", ...place, code: "NOT_CONNECTED", message, fate: "unsent", next: "retry" });
  }
  if (setback?.action.type === "reroute") {
    events.push({ type: "reroute", agent: targetOf(before).agent, to: setback.action.target.agent });
  }

  if (task.status !== before.status && task.status.state === STATE.inputRequired) {
    events.push({ type: "question", ...place, text: textIn(task.status.message?.parts) });
  }
  if (outcome && open && task.leads && isTeam(open.agent))
    events.push({ type: "team", ...place, state: outcome.state });
  return events;
}

function textIn(parts: readonly Part[] = []): string {
  const words = parts.map(({ text, data, url, filename }) => text ?? url ?? toJson(data) ?? filename ?? "(a file)");
  return cut(words.join("\n"));
}

function cut(text: string): string {
  return text.length > MAX_TEXT ? `${text.slice(0, MAX_TEXT)}…` : text;
}
