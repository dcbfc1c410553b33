import type { AgentConfig } from "../../config/agents.ts";

/** Takes a member out after some faults in a row. After each cooldown one task tries it, and a success brings it back. */
export class Breakers {
  readonly #faults = new Map<string, { count: number; outUntil: number }>();

  /** Whether it is out, or only on trial. */
  isTripped(agent: string): boolean {
    return (this.#faults.get(agent)?.outUntil ?? 0) > 0;
  }

  admits(agent: string, now: number): boolean {
    return (this.#faults.get(agent)?.outUntil ?? 0) <= now;
  }

  /** A task goes to the agent. If that is a trial, no other follows for a cooldown. */
  sent(agent: string, { cooldown }: AgentConfig["health"], now: number): void {
    const faults = this.#faults.get(agent);
    if (faults?.outUntil) faults.outUntil = now + cooldown;
  }

  faulted(agent: string, { failures, cooldown }: AgentConfig["health"], now: number): void {
    const count = (this.#faults.get(agent)?.count ?? 0) + 1;
    this.#faults.set(agent, { count, outUntil: count >= failures ? now + cooldown : 0 });
  }

  reset(agent: string): void {
    this.#faults.delete(agent);
  }
}
