import type { Listing } from "../../cards/catalog.ts";
import type { Profile } from "../../cards/profile.ts";
import type { Roster } from "../routing/roster.ts";
import type { Route } from "../routing/route.ts";

/** A pool can do whatever one of its members can. */
export function poolProfile(name: string, description: string | undefined, members: Listing[]): Profile | undefined {
  const first = members.find((member) => member.profile)?.profile;
  const offers = members.flatMap((member) => member.offers);
  const skills = new Map(offers.toReversed().map(({ id, skill }) => [id, { ...skill, id }]));
  const { inputModes, outputModes } = first ?? {};
  return (
    first && {
      name,
      description: description ?? first.description,
      inputModes,
      outputModes,
      skills: [...skills.values()].reverse(),
    }
  );
}

/** Chooses the member of a pool that takes a task. */
export class Pools {
  readonly #roster: Roster;
  readonly #turns = new Map<string, number>();

  constructor(roster: Roster) {
    this.#roster = roster;
  }

  /** The agent that does the work of a route. A context stays with the member that has it. */
  async place({ agent, skill }: Pick<Route, "agent" | "skill">, pinned: string | undefined): Promise<string> {
    const roster = this.#roster;
    const { pool } = roster.config(agent);
    if (!pool) return agent;
    const can = (member: string) => skill === undefined || roster.catalog.get(member)?.offer(skill) !== undefined;
    if (pinned !== undefined && roster.members(agent).includes(pinned) && can(pinned)) return pinned;

    const able = pool.filter(can);
    const up = able.filter((member) => roster.health(member).state === "up");
    const candidates = up.length > 0 ? up : able.length > 0 ? able : pool;
    const turn = this.#turns.get(agent) ?? 0;
    this.#turns.set(agent, turn + 1);
    return this.place({ agent: candidates[turn % candidates.length] ?? agent, skill }, undefined);
  }
}
