import { STATE } from "../../../protocol/a2a/model.ts";
import { WaybillError } from "../../../protocol/errors.ts";
import type { Health } from "../../agents/agent.ts";
import type { AgentDirectory } from "../../agents/directory.ts";
import { CircuitBreaker } from "../../io/breaker.ts";
import type { Settings } from "../../settings.ts";
import type { Run } from "../../tasks/dispatcher.ts";
import type { TaskObserver } from "../../tasks/observer.ts";
import { type Target, type TaskRecord, targetOf } from "../../tasks/task.ts";
import { Decision } from "./decision.ts";
import type { Candidate, Occupancy, Slots, Waiter } from "./slots.ts";

/** Health and settings change without a slot coming free, so waiting tasks are checked again this often. */
const RECHECK_MS = 500;

/** How an agent or a pool is being used. */
export interface Usage extends Occupancy {
  /** Whether its circuit breaker keeps it out of its pools. */
  isTripped: boolean;
}

/** As much of a task as it takes to place it. A task that waits leaves only this in memory. */
interface Placing {
  id: string;
  target: Target;
  /** The agent that has asked the task a question. */
  asker: string | undefined;
  /** The members that have failed it. */
  tried: string[] | undefined;
  pinned: string | undefined;
  /** The number of the handoff that it is placed for. */
  handoff: number;
}

/** Gives each task an agent with room for it. An agent that is called directly is a pool of one. */
export class Pools implements TaskObserver {
  readonly #settings: () => Settings;
  readonly #directory: AgentDirectory;
  readonly #slots: Slots;
  readonly #breakers = new Map<string, CircuitBreaker>();
  /** For each task with a slot, the number of the handoff that the slot is for. */
  readonly #handoffs = new Map<string, number>();
  /** For each queued task, a function that refuses it if no member is left to wait for. */
  readonly #reviews = new Map<string, () => void>();
  /** The slots that were granted to tasks which have yet to come back for them. */
  readonly #grants = new Map<string, { key: string; agent: string }>();
  readonly #proceed: (id: string) => void;
  #recheck: ReturnType<typeof setTimeout> | undefined;

  /** `proceed` has a task that was queued ask for its place again. */
  constructor(settings: () => Settings, directory: AgentDirectory, slots: Slots, proceed: (id: string) => void) {
    this.#proceed = proceed;
    this.#settings = settings;
    this.#directory = directory;
    this.#slots = slots;
  }

  /**
   * Returns the agent for a task's next handoff. If none has room, it queues the task, which ends its run. The task keeps
   * its slot until a commit shows that the handoff is over. `pinned` is the member to prefer.
   */
  async place(run: Run, pinned: string | undefined): Promise<string> {
    const { task, signal } = run;
    const { id, conversation, tries, handoff } = task;
    const target = targetOf(task);
    const number = (handoff?.number ?? 0) + 1;
    const placing = { id, target, asker: conversation?.agent, tried: tries?.members, pinned, handoff: number };
    signal.throwIfAborted();
    const grant = this.#grants.get(id);
    if (this.#grants.delete(id) && grant?.key === keyOf({ ...placing, pinned: undefined })) return grant.agent;
    this.released(id);
    const refusal = this.#refusal(placing);
    if (refusal) throw refusal;
    const { limits, agents } = this.#settings().config;
    const { pool, maxConcurrent } = agents.get(target.agent) ?? {};
    if (!pool && maxConcurrent === undefined && !conversation) {
      this.#slots.occupy(id, [target.agent]);
      return this.#granted(placing, target.agent);
    }
    const agent = this.#slots.take(id, this.#choices(placing));
    if (agent !== undefined) return this.#granted(placing, agent);

    return new Promise((resolve, reject) => {
      this.#wait(placing, new Decision(run, { resolve, reject, leave: () => this.released(id) }), {
        owner: task.owner,
        // A step of priority is worth a fixed wait, so whatever waits long enough is first in the end.
        rank: task.createdAt - task.priority * limits.aging,
        headStart: task.priority * limits.aging,
        // A task that was acknowledged once is never turned away.
        mostWaiting: task.sequence === 0 ? limits.queue : undefined,
      });
    });
  }

  /** Takes up new settings, and forgets the failures of the agents that have `left`. */
  update(left: readonly string[]): void {
    for (const name of left) this.#breakers.delete(name);
    for (const review of this.#reviews.values()) review();
    this.#slots.advance();
  }

  /** An agent's health, counting its tasks too: it may answer for its card and still fail them all. */
  health(name: string): Health | { state: "tripped"; problem: string } {
    const health = this.#directory.health(name);
    if (health.state !== "up" || this.#settings().membership.draining.has(name)) return health;
    const up = this.#members(name).filter((member) =>
      ["up", "degraded"].includes(this.#directory.health(member).state),
    );
    if (up.length === 0) return { state: "down", problem: `Every member of ${name} that is up is draining.` };
    if (!up.every((member) => this.#breakers.get(member)?.isTripped)) return health;
    return { state: "tripped", problem: `${name} answers, but its latest tasks failed (health.failures).` };
  }

  /** Whether a pool has a member for a task that it has not tried yet. */
  hasOther(target: Target, tried: readonly string[]): boolean {
    return this.#capable(target).some((member) => !tried.includes(member));
  }

  committed(task: TaskRecord): void {
    const { id, phase, handoff } = task;
    const isWithAgent = phase === "sent" || phase === "polling";
    if (handoff && isWithAgent && !this.#slots.has(id)) {
      this.#slots.occupy(id, [...new Set([targetOf(task).agent, handoff.agent])]);
      this.#handoffs.set(id, handoff.number);
    }
    const isDone = handoff !== undefined && !handoff.isOpen && this.#handoffs.get(id) === handoff.number;
    if (isDone && handoff.isFault) this.#faulted(handoff.agent);
    else if (isDone && task.status.state !== STATE.canceled) this.#breakers.delete(handoff.agent);
    if (isDone || (!isWithAgent && phase !== "queued")) this.released(id);
  }

  released(id: string): void {
    this.#handoffs.delete(id);
    this.#reviews.delete(id);
    this.#grants.delete(id);
    this.#slots.leave(id);
  }

  /** For each agent or pool, in the order given. */
  async usage(names: string[]): Promise<Usage[]> {
    const counts = await this.#slots.occupancy(names);
    return names.map((name, at) => ({
      running: 0,
      waiting: 0,
      ...counts[at],
      isTripped: this.#breakers.get(name)?.isTripped ?? false,
    }));
  }

  /** It is apart from `place`, so that its closures can't keep the task in memory. */
  #wait(
    placing: Placing,
    decision: Decision,
    place: Pick<Waiter, "owner" | "rank" | "headStart" | "mostWaiting">,
  ): void {
    const { id, target } = placing;
    const refuse = (reason: WaybillError) => {
      this.released(id);
      if (!decision.refuse(reason)) this.#proceed(id);
    };
    this.#reviews.set(id, () => {
      const stranded = this.#refusal(placing);
      if (stranded) refuse(stranded);
    });
    this.#slots.wait({
      ...place,
      task: id,
      queue: target.agent,
      key: keyOf(placing),
      choices: () => this.#choices(placing),
      onWait: () => decision.queue(),
      onRefused: () => refuse(queueFull(target.agent, place.mostWaiting ?? 0)),
      onGranted: (path) => {
        const agent = this.#granted(placing, path.at(-1) ?? target.agent);
        if (decision.grant(agent)) return;
        this.#grants.set(id, { key: keyOf({ ...placing, pinned: undefined }), agent });
        this.#proceed(id);
      },
    });
    this.#keepLooking();
  }

  #choices(placing: Placing): Candidate {
    return this.#tree(placing.target.agent, this.#eligible(placing), placing.asker);
  }

  /** Returns the error for a task that no member can take. An answer to an agent's question is never refused. */
  #refusal({ target: { agent }, asker }: Placing): WaybillError | undefined {
    if (asker !== undefined || this.#members(agent).length > 0) return undefined;
    const { config, membership } = this.#settings();
    if (!config.agents.has(agent)) return new WaybillError("AGENT_REFUSED", `${agent} is no longer configured.`);
    const why = membership.draining.has(agent) ? "is draining, and takes no new work" : "has no member that takes work";
    return new WaybillError("AGENT_UNREACHABLE", `${agent} ${why}.`);
  }

  #granted({ id, handoff }: Placing, agent: string): string {
    this.#reviews.delete(id);
    this.#handoffs.set(id, handoff);
    const health = this.#settings().config.agents.get(agent)?.health;
    if (health) this.#breakers.get(agent)?.attempted(health, Date.now());
    return agent;
  }

  #faulted(agent: string): void {
    const health = this.#settings().config.agents.get(agent)?.health;
    const breaker = this.#breakers.get(agent) ?? new CircuitBreaker();
    this.#breakers.set(agent, breaker);
    if (health) breaker.failed(health, Date.now());
    this.#directory.check(agent);
  }

  /** The members that have a skill. One that has never answered has none that we know of. */
  #capable({ agent, skill }: Target): string[] {
    const { catalog } = this.#directory;
    return this.#members(agent).filter((member) => {
      const listing = catalog.get(member);
      return listing?.profile && (skill === undefined || listing.offer(skill));
    });
  }

  /** The members that a task may go to. A filter that would leave no member is skipped: a try is better than a wait. */
  #eligible({ target, tried, pinned }: Placing): Set<string> {
    if (!this.#settings().config.agents.get(target.agent)?.pool) return new Set([target.agent]);
    const now = Date.now();
    const capable = this.#capable(target);
    const filters = [
      (member: string) => !tried?.includes(member),
      (member: string) => this.#directory.health(member).state !== "down",
      (member: string) => this.#breakers.get(member)?.admits(now) ?? true,
      (member: string) => member === pinned,
      (member: string) => this.#directory.health(member).state !== "degraded",
    ];
    // A skill that no member lists for everyone may be in a person's own list.
    const members = capable.length > 0 ? capable : this.#members(target.agent);
    return new Set(filters.reduce((left, passes) => (left.some(passes) ? left.filter(passes) : left), members));
  }

  /** `bound` is the agent that has asked the task a question. The answer goes there, even if it has left the pool. */
  #tree(name: string, eligible: Set<string>, bound?: string): Candidate {
    const { pool, strategy, weight = 1, maxConcurrent } = this.#settings().config.agents.get(name) ?? {};
    const open = () => pool?.filter((member) => this.#members(member).some((leaf) => eligible.has(leaf)));
    const members = bound === undefined ? open() : bound === name ? undefined : [bound];
    return { name, weight, maxConcurrent, strategy, members: members?.map((member) => this.#tree(member, eligible)) };
  }

  /** The agents behind a name that take new work. */
  #members(name: string): string[] {
    const { config, membership } = this.#settings();
    const agent = config.agents.get(name);
    if (!agent || membership.draining.has(name)) return [];
    return agent.pool?.flatMap((member) => this.#members(member)) ?? [name];
  }

  #keepLooking(): void {
    this.#recheck ??= setTimeout(() => {
      this.#recheck = undefined;
      this.#slots.advance();
      if (this.#slots.hasWaiters) this.#keepLooking();
    }, RECHECK_MS);
  }
}

function keyOf({ target, pinned, asker, tried }: Placing): string {
  return JSON.stringify([target.agent, target.skill, pinned, asker, tried]);
}

function queueFull(name: string, waiting: number): WaybillError {
  const message = `${waiting} tasks wait for ${name} already (limits.queue). Try again shortly.`;
  return new WaybillError("QUEUE_FULL", message, { retryAfter: 1 });
}
