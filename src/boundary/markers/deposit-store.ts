/** The port for the secrets that were taken from replies. It holds them locked, by their owner and their REF. */

import type { Locked } from "../../io/vault.ts";
import type { Syntax } from "./syntaxes.ts";

/** A secret as an agent spelled it. */
export interface Deposit {
  /** The one caller and agent that it passes between. */
  scope: string;
  value: string;
  rule: string;
  /** The marker stands in these quotes, which the value did not. */
  quote?: string;
  syntax?: Syntax;
}

export interface DepositRow {
  ref: string;
  scope: string;
  agent: string;
  body: Locked<Deposit>;
}

export interface SeenRow extends DepositRow {
  /** Whether its agent's replies are searched for the secret. A row that is watched once stays so. */
  isWatched: boolean;
}

export interface DepositStore {
  /** Stores or renews rows as seen at a time. */
  put(owner: string, rows: readonly SeenRow[], at: number): Promise<void>;
  /** Those of some rows that were seen after a time. */
  get(owner: string, refs: readonly string[], since: number): Promise<DepositRow[]>;
  /** The watched rows of a scope that were seen after a time, latest first. */
  watched(scope: string, since: number, limit: number): Promise<DepositRow[]>;
  /** Deletes up to `limit` rows that were last seen by `cutoff`. Gives the time at which the next in line was. */
  prune(cutoff: number, limit: number): Promise<number | undefined>;
}
