import { isSettled } from "../../protocol/a2a/model.ts";
import { hasCode, messageOf, WaybillError } from "../../protocol/errors.ts";
import { type ContextBoundary, WAY_WITHIN } from "../boundary/boundary.ts";
import type { Vault } from "../keys/vault.ts";
import type { Settings } from "../settings.ts";
import type { Reported } from "../tasks/events.ts";
import type { TaskRecord } from "../tasks/task.ts";
import type { Remote, Report } from "./agent.ts";

export interface ReturningOptions {
  task: TaskRecord;
  settings: Settings;
  vault: Vault;
  /** More secrets to strip, such as the caller's credential. */
  secrets?: readonly string[];
  /** How the agent knew the work before this turn. */
  known?: Remote;
  isTeam?: boolean;
}

/** The way back: strip each report, and put what must stay secret in the vault. */
export async function* returning(
  reports: AsyncIterable<Report> | Report[],
  { task, settings, vault, secrets, known, isTeam }: ReturningOptions,
): AsyncGenerator<Reported> {
  const held = task.held ? await vault.unlock(task.held) : [];
  // `allow` is for the agent that was named, and for none that the task goes on to.
  const allow = task.detours ? undefined : settings.allowance(task.route)?.result;
  const way = isTeam ? WAY_WITHIN : settings.boundary.wayBack(task.id, { allow, held, secrets });
  let inherited = known?.taskId === undefined ? undefined : known;
  let canResume = task.phase !== "queued" && task.handoff?.remote?.taskId !== undefined;
  try {
    for await (const { remote = inherited, ...report } of reports) {
      inherited = undefined;
      if (remote) canResume = remote.taskId !== undefined;
      if (report.status && isSettled(report.status.state)) canResume = false;
      const before = held.length;
      for (const { value, findings } of way.clear(report)) {
        yield {
          type: "reported",
          report: value,
          findings,
          remote: remote && { ...remote, state: remote.state && (await vault.lock(remote.state)) },
          held: held.length > before ? await vault.lock(held) : undefined,
        };
      }
    }
  } catch (error) {
    canResume &&= hasCode(error, "AGENT_UNREACHABLE") || hasCode(error, "OUTCOME_UNKNOWN");
    yield* finish();
    throw held.length > 0 ? withoutHeld(error, held, settings.boundary) : error;
  }
  yield* finish();

  /** Where the work will be found again, what was held back may yet turn out to begin a secret. */
  function finish(): Reported[] {
    if (!canResume) return way.end().map(({ value, findings }) => ({ type: "reported", report: value, findings }));
    way.pause();
    return [];
  }
}

/** An agent's error may quote a secret that `allow` let through, and nothing further on knows that one. */
function withoutHeld(error: unknown, held: readonly string[], boundary: ContextBoundary): unknown {
  const said = { message: messageOf(error), reason: error instanceof WaybillError ? error.reason : undefined };
  const { value, findings } = boundary.strip(said, held);
  if (findings.length === 0) return error;
  if (!(error instanceof WaybillError)) return new Error(value.message);
  return new WaybillError(error.code, value.message, { reason: value.reason, retryAfter: error.retryAfter });
}
