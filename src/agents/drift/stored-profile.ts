import type { Commons } from "../../io/sync.ts";
import type { Shelf } from "../../tasks/store.ts";
import type { Drift, DriftRecord } from "./drift.ts";

/** The shelf, and its ledger. */
export const PROFILES = "profile";

export interface StoredProfile extends DriftRecord {
  /** Tells whether the name still means the same agent. */
  address: string;
}

export interface Saving {
  name: string;
  address: string;
  drift: Drift;
  change: (() => Promise<void>) | undefined;
  /** Hears of the record before it is stored. */
  keep(record: StoredProfile): void;
  shelf: Shelf<StoredProfile>;
  commons?: Commons;
}

/** Changes an agent's record and stores it, without undoing what was accepted on another node. */
export function saveProfile({ name, address, drift, change, keep, shelf, commons }: Saving): Promise<void> {
  const save = async (onto: Shelf<StoredProfile>) => {
    if (change) await change();
    if (!drift.record) return;
    const record = { ...drift.record, address };
    keep(record);
    await onto.put(name, record);
  };
  if (!commons) return save(shelf);
  return commons.ledgers.revise(PROFILES, async (shelves) => {
    const draft = shelves.shelf<StoredProfile>(PROFILES);
    drift.defer(await draft.get(name));
    await save(draft);
  });
}
