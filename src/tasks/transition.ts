import { isInterrupted, isSettled, isTerminal, type Message, STATE } from "../../protocol/a2a/model.ts";
import type { ErrorCode } from "../../protocol/errors.ts";
import { MOST_FINDINGS } from "../boundary/sweep.ts";
import { formatDuration } from "../config/units.ts";
import type { Report } from "../handoff/agent.ts";
import { assemble } from "./artifacts.ts";
import type { Failed, Reported, TaskEvent, Transition } from "./events.ts";
import { type Clock, isRunning, type TaskRecord } from "./task.ts";

/** Our own refusals. They make a task rejected; everything else makes it failed. */
const REFUSALS: ErrorCode[] = [
  "HANDLE_TOO_LARGE",
  "SECRET_REJECTED",
  "STRIPPING_DESTROYS_DATA",
  "HOP_LIMIT",
  "INVALID_ARGUMENTS",
  "UNKNOWN_SKILL",
];
/** Failures of the connection. Work that the agent has accepted outlives them. */
const PASSING: ErrorCode[] = ["AGENT_UNREACHABLE", "OUTCOME_UNKNOWN"];

const POLL_MS = { least: 50, most: 5000 };

/** Moves a task. It is pure, so stored events can be played again; one that doesn't apply changes nothing. */
export function transition(before: TaskRecord, event: TaskEvent, now: number): Transition {
  if (before.phase === "ended" && event.type !== "push-set") return { task: before };
  const task = { ...before, sequence: before.sequence + 1 };
  switch (event.type) {
    case "push-set": {
      const others = task.push?.filter(({ id }) => id !== event.id) ?? [];
      return { task: { ...task, push: event.target ? [...others, event.target] : others } };
    }
    case "answered": {
      if (task.phase !== "waiting") return { task: before };
      const turns = [...task.turns, event.turn];
      const answered = { ...task, turns, held: event.held ?? task.held, token: event.token, resumeAt: undefined };
      const next = enter(answered, { state: STATE.working }, now);
      return { ...next, task: { ...next.task, phase: "queued" }, effects: [{ type: "send" }] };
    }
    case "handed-off": {
      const sent: TaskRecord = {
        ...task,
        phase: "sent",
        handoff: event.handoff,
        clock: { ...task.clock, heardAt: now },
      };
      return task.status.state === STATE.working ? { task: sent } : enter(sent, { state: STATE.working }, now);
    }
    case "reported":
      return report(task, event, now);
    case "paused":
      return pollOrFail(task, lost(`${agentOf(task)} stopped reporting before the task ended.`), now);
    case "failed":
      return PASSING.includes(event.code) && task.phase !== "queued"
        ? pollOrFail(task, event, now)
        : fail(task, event, now);
    case "canceled":
      return withStop(task, enter(task, { state: STATE.canceled }, now));
    case "woke":
      return wake(task, now);
    case "recovered":
      if (task.phase === "queued") return { task, effects: [{ type: "send" }] };
      if (!isRunning(task)) return { task };
      if (!canResume(task)) return fail(task, lost(`The gateway restarted while ${agentOf(task)} had the task.`), now);
      return { task: { ...task, clock: { ...task.clock, heardAt: now } }, effects: [{ type: "resume" }] };
  }
}

function report(before: TaskRecord, { report, remote, findings, held }: Reported, now: number): Transition {
  const { artifacts, news, growth } = assemble(before.artifacts, report.artifacts ?? []);
  if (growth > before.room) {
    const message = `The artifacts of ${agentOf(before)} are over limits.replyBytes in all.`;
    return fail(before, { type: "failed", code: "REPLY_TOO_LARGE", message }, now);
  }
  const status = report.status && isNews(before, report.status) ? report.status : undefined;
  const changed = status !== undefined || news.length > 0;
  const task: TaskRecord = {
    ...before,
    artifacts,
    room: before.room - growth,
    handoff: remote && before.handoff ? { ...before.handoff, remote } : before.handoff,
    held: held ?? before.held,
    metadata: report.metadata ? { ...before.metadata, ...report.metadata } : before.metadata,
    findings: changed ? [...before.findings, ...findings].slice(0, MOST_FINDINGS) : before.findings,
    direct: report.direct,
    clock: changed ? { ...before.clock, heardAt: now } : before.clock,
  };
  const next = status ? enter(task, status, now) : { task };
  return { ...next, updates: [...news, ...(next.updates ?? [])] };
}

/** A poll repeats the last status, and an agent may call a task submitted that is working for us. */
function isNews(
  { status: current }: TaskRecord,
  { state, parts = [], metadata }: NonNullable<Report["status"]>,
): boolean {
  if ((state === STATE.submitted ? STATE.working : state) !== current.state) return true;
  if (parts.length === 0 && !metadata) return false;
  return (
    JSON.stringify([parts, metadata]) !== JSON.stringify([current.message?.parts ?? [], current.message?.metadata])
  );
}

/** Gives a task a new status, with the phase and the clock that go with it. */
function enter(before: TaskRecord, reported: NonNullable<Report["status"]>, now: number): Transition {
  const { parts = [], metadata } = reported;
  const state = reported.state === STATE.submitted ? STATE.working : reported.state;
  const ids = { messageId: `${before.id}.${before.sequence}`, taskId: before.id, contextId: before.contextId };
  const message: Message | undefined =
    parts.length > 0 || metadata
      ? { ...ids, role: "ROLE_AGENT", parts: parts.length > 0 ? parts : [{ text: "" }], metadata }
      : undefined;
  const status = { state, message, timestamp: new Date(now).toISOString() };
  const updates = [{ status }];
  if (!isSettled(state)) {
    const phase = before.phase === "waiting" ? "sent" : before.phase;
    return { task: { ...before, status, phase, clock: startClock(before.clock, now) }, updates };
  }

  const task: TaskRecord = {
    ...before,
    status,
    phase: isTerminal(state) ? "ended" : "waiting",
    clock: isInterrupted(state) ? { stoppedAt: now, ...before.clock } : before.clock,
    // Credentials arrive out of band, and the agent may then go on unprompted (A2A §7.6).
    resumeAt: state === STATE.authRequired && canResume(before) ? pollTime(before, now) : undefined,
    turns: before.turns.map((turn, index) => (index === before.turns.length - 1 ? { ...turn, reply: message } : turn)),
  };
  const open = before.phase !== "queued" && before.status.state !== STATE.inputRequired && before.handoff;
  return { task, updates, outcome: open ? { number: open.number, state, findings: task.findings } : undefined };
}

function startClock({ stoppedAt, ...clock }: Clock, now: number): Clock {
  return stoppedAt === undefined ? clock : { ...clock, deadline: clock.deadline + now - stoppedAt, heardAt: now };
}

function wake(task: TaskRecord, now: number): Transition {
  const overdue = overdueBy(task, now);
  if (overdue) return fail(task, { type: "failed", code: "TIMEOUT", message: overdue }, now);
  if (task.resumeAt === undefined || now < task.resumeAt) return { task };
  // A waiting task holds no lease, so its next look is on record before this one begins.
  const resumed: TaskRecord =
    task.phase === "waiting"
      ? { ...task, resumeAt: now + POLL_MS.most }
      : { ...task, phase: "sent", resumeAt: undefined };
  return { task: resumed, effects: [{ type: "resume" }] };
}

function overdueBy(task: TaskRecord, now: number): string | undefined {
  const { deadline, idleTimeout, heardAt, stoppedAt, patience } = task.clock;
  if (stoppedAt !== undefined) {
    return now >= stoppedAt + patience
      ? `Nobody answered within ${formatDuration(patience)} (limits.retention).`
      : undefined;
  }
  if (now >= deadline) return `${agentOf(task)} did not finish in time (its timeout, or limits.taskTime).`;
  const silent = idleTimeout !== undefined && task.phase !== "queued" && now >= heardAt + idleTimeout;
  return silent ? `${agentOf(task)} made no progress for ${formatDuration(idleTimeout)} (its idleTimeout).` : undefined;
}

function pollOrFail(task: TaskRecord, failure: Failed, now: number): Transition {
  if (!canResume(task)) return fail(task, failure, now);
  const phase = task.phase === "waiting" ? "waiting" : "polling";
  return { task: { ...task, phase, resumeAt: pollTime(task, now) } };
}

/** Polls thin out as the silence grows, so that we are late by a quarter of it at most. */
function pollTime({ clock, handoff }: TaskRecord, now: number): number {
  const ours = Math.min(POLL_MS.most, Math.max(POLL_MS.least, (now - clock.heardAt) / 4));
  return Math.round(now + Math.max(ours, handoff?.remote?.pollInterval ?? 0));
}

function fail(task: TaskRecord, { code, message, reason }: Failed, now: number): Transition {
  const state = REFUSALS.includes(code) ? STATE.rejected : STATE.failed;
  return withStop(task, enter({ ...task, error: { code, reason } }, { state, parts: [{ text: message }] }, now));
}

/** When it is we who end a task, its agent may still be at work. */
function withStop(task: TaskRecord, ended: Transition): Transition {
  return task.handoff && canResume(task) ? { ...ended, effects: [{ type: "stop", handoff: task.handoff }] } : ended;
}

function lost(what: string): Failed {
  return { type: "failed", code: "OUTCOME_UNKNOWN", message: `${what} The work may or may not have been done.` };
}

function canResume({ handoff }: TaskRecord): boolean {
  return handoff?.remote?.taskId !== undefined;
}

function agentOf({ handoff, route }: TaskRecord): string {
  return handoff?.agent ?? route.agent;
}
