import { collection } from "../../io/documents.ts";
import type { DriftRecord } from "./drift.ts";

export interface StoredProfile extends DriftRecord {
  /** Tells whether the name still means the same agent. */
  address: string;
}

/** What each agent has said of itself, and how much of that an operator has accepted, by its name. */
export const PROFILES = collection<StoredProfile>("profile", { isWatched: true });
