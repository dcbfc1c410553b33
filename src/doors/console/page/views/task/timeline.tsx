/** A trail as rows on one time axis. Each unfolds to what was handed over, what was stripped, and its seal. */
import type { ComponentChildren } from "preact";
import { isTerminal } from "../../../../../../protocol/a2a/model.ts";
import { interventionsOf } from "../../../../admin/interventions.ts";
import type { TaskDetail, TaskSummary, TrailEntry } from "../../../../admin/task-replies.ts";
import { count, duration } from "../../ui/format.ts";
import { Json, Parts, Text } from "../../ui/parts.tsx";
import { Badge, Empty, Facts, State, TaskLink, Time, TONES } from "../../ui/widgets.tsx";

const MAX_INDENTS = 6;

const UNSEALED: Partial<Record<TrailEntry["kind"], [label: string, title: string]>> = {
  team: ["team", "A team works inside the gateway. Its steps are sealed."],
  unsent: ["not sent", "It ended before it reached its agent."],
  operator: ["operator", "An operator answered in place of the agent."],
};

const RECEIPTS = {
  checked: "Signed by the agent, and checked.",
  unchecked: "Unchecked: the agent's keys could not be had.",
};

interface Axis {
  start: number;
  end: number;
}

type TimelineProps = Pick<TaskDetail, "task" | "descendants" | "trail" | "events">;

export function Timeline(detail: TimelineProps) {
  const done = interventionsOf(detail);
  return (
    <div class="fields">
      <Legs {...detail} />
      {done.length > 0 && (
        <ul class="rows">
          {done.map(({ time, words }) => (
            <li key={time + words} class="event">
              <Time at={time} /> <span>{words}</span>
            </li>
          ))}
        </ul>
      )}
    </div>
  );
}

export function sealsOf(trail: TrailEntry[]): ComponentChildren {
  const seals = trail.flatMap(({ seal }) => seal ?? []);
  const broken = seals.filter(({ faults }) => faults.length > 0).length;
  if (broken > 0)
    return (
      <Badge tone="bad">
        {broken} of {seals.length} broken
      </Badge>
    );
  return (
    seals.length > 0 && (
      <span class="seal">
        {seals.length} of {seals.length} verified
      </span>
    )
  );
}

function Legs({ task, descendants, trail }: TimelineProps) {
  if (trail.length === 0) {
    return (
      <Empty title="Nothing was handed off">
        {isTerminal(task.state) ? "The task ended before it reached an agent." : "It has not reached its agent yet."}
      </Empty>
    );
  }
  const times = trail.flatMap(({ startedAt, endedAt }) => [startedAt, endedAt ?? startedAt]).map(Date.parse);
  const isOpen = trail.some(({ endedAt }) => endedAt === undefined) && !isTerminal(task.state);
  const axis = { start: Math.min(...times), end: Math.max(...times, isOpen ? Date.now() : 0) };
  const under = new Map(descendants.map((one) => [one.id, one]));
  const latest = new Map(trail.map((leg) => [leg.task, leg]));
  return (
    <ol class="timeline rows">
      <li class="titles" aria-hidden="true">
        <span>Handoff</span>
        <span class="scale">
          <span>0</span>
          <span>{duration(axis.end - axis.start)}</span>
        </span>
        <span>Took</span>
        <span>Outcome</span>
        <span>Seal</span>
      </li>
      {trail.map((leg) => (
        <li key={`${leg.task} ${leg.number} ${leg.kind} ${leg.startedAt}`}>
          <details>
            <Row leg={leg} axis={axis} />
            <Particulars leg={leg} own={under.get(leg.task)} isLatest={latest.get(leg.task) === leg} />
          </details>
        </li>
      ))}
    </ol>
  );
}

function Row({ leg, axis }: { leg: TrailEntry; axis: Axis }) {
  const { depth, cause, from, to, outcome, stripped, error, seal } = leg;
  const start = Date.parse(leg.startedAt);
  const end = leg.endedAt === undefined ? axis.end : Date.parse(leg.endedAt);
  const share = (span: number) => `${(100 * span) / Math.max(1, axis.end - axis.start)}%`;
  return (
    <summary>
      <span class="who" style={{ "--depth": Math.min(depth, MAX_INDENTS) }}>
        <span>
          <span class="muted">{from} → </span>
          <strong>{to}</strong>
        </span>
        {cause !== "request" && cause !== "step" && <span class="tag">{cause}</span>}
        {seal?.receipt && <span class="tag">receipt</span>}
        {stripped.length > 0 && <small class="note warn">{stripped.length} stripped</small>}
        {error && <small class="note bad">{error.code}</small>}
      </span>
      <span class="track">
        <span
          class={`bar ${TONES[outcome]}${seal ? "" : " team"}`}
          style={{ "--from": share(start - axis.start), "--span": share(end - start) }}
        />
      </span>
      <span class="number">{duration(end - start)}</span>
      <State state={outcome} />
      <Seal {...leg} />
    </summary>
  );
}

function Seal({ kind, seal }: TrailEntry) {
  const [label, title] = UNSEALED[kind] ?? [];
  if (!seal)
    return (
      <span class="muted" title={title}>
        {label}
      </span>
    );
  if (kind === "missing") return <Badge tone="bad">missing</Badge>;
  return seal.faults.length > 0 ? <Badge tone="bad">broken</Badge> : <span class="seal">verified</span>;
}

function Particulars({ leg, own, isLatest }: { leg: TrailEntry; own: TaskSummary | undefined; isLatest: boolean }) {
  const { stripped, startedAt, seal, error, question, answer } = leg;
  const { payload, faults = [], sha256, receipt } = seal ?? {};
  const whole = payload && ("ref" in payload ? { parts: [payload] } : payload);
  const result = isLatest && answer === undefined && !error ? own?.result : undefined;
  const facts = {
    Skill: whole?.skill && <code>{whole.skill}</code>,
    [seal?.isRewritten ? "Sent, as rewritten" : "Sent"]: whole && <Parts parts={whole.parts} />,
    Brief: whole?.context && (
      <details>
        <summary>{count(Object.keys(whole.context).length, "field")}</summary>
        <Json value={whole.context} />
      </details>
    ),
    Asked: question && <Text text={question} />,
    "Operator's answer": answer && <Text text={answer} />,
    Result: result && <Text text={result} />,
    Failure: error && (
      <>
        <code>{error.code}</code> {error.message} Next: {error.next}.
      </>
    ),
    Receipt: receipt && RECEIPTS[receipt],
    Stripped:
      stripped.length > 0 &&
      stripped.map(({ path, rule }) => (
        <div key={path + rule}>
          <mark>{rule}</mark> at <code>{path}</code>
        </div>
      )),
    Faults:
      faults.length > 0 &&
      faults.map(({ code, message }) => (
        <div key={code}>
          <code>{code}</code> {message}
        </div>
      )),
    Started: <Time at={startedAt} />,
    Handle: sha256 && <code class="muted">sha256:{sha256}</code>,
    Task: own && <TaskLink id={own.id} />,
  };
  return (
    <div class="particulars">
      <Facts of={facts} isList />
    </div>
  );
}
