import { collection } from "../../io/documents.ts";
import type { DriftRecord } from "./drift.ts";

export interface StoredProfile extends DriftRecord {
  /** A hash of the agent's address, which shows whether the name still means the same agent. */
  address: string;
}

/** Each agent's latest and accepted profiles, by its name. */
export const PROFILES = collection<StoredProfile>("profile", { isWatched: true });
