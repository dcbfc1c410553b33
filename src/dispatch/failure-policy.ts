/** Chooses what follows a failed handoff, by `onFailure`. It never repeats what may have run, unless that is safe. */
import { splitName } from "../../cards/catalog.ts";
import { backoff, jitter } from "../../protocol/timers.ts";
import type { AgentDirectory } from "../agents/directory.ts";
import { type AgentConfig, traitsOf } from "../config/agents.ts";
import type { Settings } from "../settings.ts";
import type { FailureAction } from "../tasks/events.ts";
import { type Detour, type Failure, type Target, type TaskRecord, targetOf } from "../tasks/task.ts";
import type { Pools } from "./pools/pools.ts";

const MAX_BACKOFF_MS = 30_000;

export interface FailurePolicyOptions {
  settings(): Settings;
  directory: AgentDirectory;
  pools: Pools;
}

export class FailurePolicy {
  readonly #options: FailurePolicyOptions;

  constructor(options: FailurePolicyOptions) {
    this.#options = options;
  }

  readonly decide = (task: TaskRecord, failure: Failure, now: number): FailureAction => {
    const { agents } = this.#options.settings().config;
    const member = task.handoff?.isOpen ? task.handoff.agent : undefined;
    const [target, own] = [targetOf(task).agent, member].map((name) => agents.get(name ?? ""));
    const policy = target?.onFailure ?? own?.onFailure;
    const isRepeatable =
      own?.repeatable ?? target?.repeatable ?? (failure.fate === "unknown" && this.#isIdempotent(task, member));

    const retry = (failure.fate === "unsent" || isRepeatable) && this.#retry(task, failure, { member, policy, now });
    if (retry) return retry;
    const next = policy?.next ?? "fail";
    // What an operator has tried must not end the task behind their back.
    const giveUp = { type: task.detours?.at(-1)?.isOrdered ? "escalate" : "fail" } as const;
    if (typeof next === "string") return next === "fail" ? giveUp : { type: next };
    const to = this.#targetFor(task, next.reroute);
    const targets: Detour[] = [task.route, ...(task.detours ?? [])];
    const sinceHandover = targets.slice(
      Math.max(
        0,
        targets.findLastIndex(({ from }) => from !== undefined),
      ),
    );
    const isNew = sinceHandover.every(({ agent }) => agent !== to.agent);
    // A secret that `allow` let through was meant for one agent, so its task is never rerouted.
    const mayGo = (failure.fate !== "unknown" || isRepeatable) && isNew && !task.held && now < task.clock.limit;
    return mayGo ? { type: "reroute", target: to, time: this.#timeFor(to, task.clock.limit, now) } : giveUp;
  };

  /** The action for an operator who retries or reroutes an escalated task. The task gets its full time again. */
  ordered(task: TaskRecord, reroute: string | undefined, now: number): FailureAction {
    const limit = now + this.#options.settings().config.limits.taskTime;
    const target = reroute === undefined ? targetOf(task) : this.#targetFor(task, reroute);
    const time = this.#timeFor(target, limit, now);
    const detour: Detour = { ...target, isOrdered: true };
    return reroute === undefined ? { type: "retry", time } : { type: "reroute", target: detour, time };
  }

  #retry(
    task: TaskRecord,
    { fate, isRestart, retryAfter = 0 }: Failure,
    { member, policy, now }: FailedAttempt,
  ): FailureAction | undefined {
    if (now >= task.clock.deadline) return undefined;
    if (isRestart) return { type: "retry", tries: task.tries };
    const { retries = 0, members = [] } = task.tries ?? {};
    const tried = member === undefined ? members : [...members, member];
    // Trying another member costs no retry and no wait. But a member's own failure stands for the whole pool.
    const mayMove = member !== undefined && fate !== "failed" && !(task.conversation && fate === "unsent");
    if (mayMove && this.#options.pools.hasOther(targetOf(task), tried))
      return { type: "retry", tries: { retries, members: tried } };

    if (!policy || retries >= policy.retries) return undefined;
    const delay = jitter(backoff(retries, { least: policy.backoff, most: MAX_BACKOFF_MS }));
    const at = Math.round(now + Math.max(delay, retryAfter * 1000));
    return at < task.clock.deadline
      ? { type: "retry", at, tries: { retries: retries + 1, members: member ? [member] : [] } }
      : undefined;
  }

  #isIdempotent(task: TaskRecord, member = ""): boolean {
    const { settings, directory } = this.#options;
    if (!traitsOf(settings().config.agents.get(member)).hasTrueHints) return false;
    const offer = directory.catalog.get(member)?.offer(targetOf(task).skill ?? "");
    return offer?.tool.annotations?.idempotentHint === true;
  }

  /** A reroute keeps the task's skill, where it names none and the new agent has that one. */
  #targetFor(task: TaskRecord, name: string): Target {
    const { agent, skill = targetOf(task).skill } = splitName(name);
    const offer = skill === undefined ? undefined : this.#options.directory.catalog.get(agent)?.offer(skill);
    return { agent, skill: offer?.id ?? splitName(name).skill };
  }

  #timeFor({ agent }: Target, limit: number, now: number) {
    const { timeout = Infinity, idleTimeout } = this.#options.settings().config.agents.get(agent) ?? {};
    return { limit, deadline: Math.min(limit, now + timeout), idleTimeout };
  }
}

interface FailedAttempt {
  /** The agent that failed, if the task got as far as one. */
  member: string | undefined;
  policy: AgentConfig["onFailure"];
  now: number;
}
