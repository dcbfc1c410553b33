/** One process may run many gateways, as the shards of a Worker do. They share the skills and listings that are equal. */
import { createListing, type Listing } from "../../cards/catalog.ts";
import { fixedNames } from "../../cards/fixed.ts";
import type { Profile, Skill } from "../../cards/profile.ts";
import type { Selection } from "../../cards/selection.ts";
import { shortHash } from "../../protocol/encoding.ts";
import { toJson } from "../../protocol/json-text/number.ts";
import type { DriftRecord } from "./drift/drift.ts";

/** By a hash of their JSON. Nothing is kept that no gateway uses. */
const skillsByHash = new Map<string, WeakRef<Skill[]>>();
const collected = new FinalizationRegistry<string>((hash) => {
  if (!skillsByHash.get(hash)?.deref()) skillsByHash.delete(hash);
});
/** For each shared list of skills, the latest listing under each agent's name, with all else that went into it. */
const listings = new WeakMap<Skill[], Map<string, { inputs: string; listing: WeakRef<Listing> }>>();

/** Returns an equal profile, whose skills other gateways may have too. */
export function sharedProfile(profile: Profile): Profile {
  if (listings.has(profile.skills)) return profile;
  const text = toJson(profile.skills);
  const hash = shortHash(text);
  const known = skillsByHash.get(hash)?.deref();
  if (known && toJson(known) === text) return { ...profile, skills: known };
  skillsByHash.set(hash, new WeakRef(profile.skills));
  collected.register(profile.skills, hash);
  listings.set(profile.skills, new Map());
  return profile;
}

export function sharedRecord<Stored extends DriftRecord>(stored: Stored): Stored {
  const { profile, accepted } = stored;
  return { ...stored, profile: sharedProfile(profile), accepted: accepted && sharedProfile(accepted) };
}

/** Does what `createListing` does, unless another gateway has made the same listing. */
export function sharedListing(
  name: string,
  described: Profile | undefined,
  { include, exclude, rename, handsOffTo, perSkill }: Selection,
  withheld: ReadonlySet<string>,
): Listing {
  const profile = described && sharedProfile(described);
  const selection = { include, exclude, rename, handsOffTo, perSkill } satisfies Record<keyof Selection, unknown>;
  const inputs = toJson([
    { ...profile, skills: undefined },
    { ...selection, perSkill: [...fixedNames(perSkill)] },
    [...withheld],
  ]);
  const byName = profile && listings.get(profile.skills);
  const known = byName?.get(name);
  const listing =
    (known?.inputs === inputs && known.listing.deref()) || createListing(name, profile, selection, withheld);
  byName?.set(name, { inputs, listing: new WeakRef(listing) });
  return listing;
}
