import { get } from "../api.ts";
import { type Child, h } from "../dom.ts";
import { live } from "../live.ts";
import { agentLink, alert, badge, code, empty, heading, type Tone, table } from "../widgets.ts";

export interface AgentSummary {
  name: string;
  kind: string;
  description?: string;
  state: "starting" | "up" | "down" | "tripped";
  problem?: string;
  skills: number;
  warnings: string[];
  draining: boolean;
  registeredBy?: string;
  members?: string[];
  running: number;
  waiting: number;
  maxConcurrent?: number;
}

const TONES: Record<AgentSummary["state"], Tone> = { starting: "busy", up: "good", down: "bad", tripped: "warn" };

export function loadAgents(signal: AbortSignal): Promise<{ agents: AgentSummary[]; reloadProblem?: string }> {
  return get("admin/agents", signal);
}

export function agentsView(signal: AbortSignal): Child {
  return [
    heading("Agents"),
    live({
      signal,
      load: () => loadAgents(signal),
      render: ({ agents, reloadProblem }) => [
        reloadProblem && alert(`The last reload was refused, so the old settings hold. ${reloadProblem}`),
        agents.length > 0
          ? agentTable(agents)
          : empty("No agents yet", "Add one under ", code("agents"), " in the configuration, and it appears here."),
      ],
    }),
  ];
}

function agentTable(agents: AgentSummary[]): HTMLElement {
  return table(agents, ({ name }) => name, [
    { title: "Agent", class: "name", cell: ({ name }) => agentLink(name) },
    { title: "Health", cell: healthOf },
    { title: "Kind", class: "muted wide", cell: ({ kind }) => kind },
    { title: "Skills", class: "number wide", cell: ({ skills }) => String(skills) },
    { title: "Load", cell: loadOf },
    { title: "About", class: "fill muted wide", cell: notesOf },
  ]);
}

export function healthOf({ state, draining }: AgentSummary): HTMLElement {
  return draining && state === "up" ? badge("idle", "draining") : badge(TONES[state], state);
}

export function loadOf({ running, waiting, maxConcurrent }: AgentSummary): HTMLElement {
  const text = maxConcurrent ? `${running} of ${maxConcurrent}` : running > 0 ? `${running} running` : "idle";
  return h(
    "span",
    { class: running + waiting > 0 ? "load" : "load muted" },
    maxConcurrent !== undefined &&
      h("progress", { value: String(running), max: String(maxConcurrent), "aria-label": "Slots taken" }),
    waiting > 0 ? `${text}, ${waiting} queued` : text,
  );
}

/** An agent's problem takes precedence over its description. */
function notesOf({ problem, warnings, description }: AgentSummary): Child {
  const note = problem ?? warnings[0];
  return note === undefined ? description : h("span", { class: `note ${problem ? "bad" : "warn"}` }, note);
}
