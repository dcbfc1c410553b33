import type { Listing } from "../../cards/catalog.ts";
import type { Profile } from "../../cards/profile.ts";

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
