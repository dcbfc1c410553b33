/** The port that stores the secrets taken from replies. They are encrypted, and keyed by owner and REF. */
import type { Locked } from "../../io/vault.ts";
import type { Syntax } from "./syntaxes.ts";

/** A secret exactly as an agent wrote it. */
export interface Deposit {
  /** The caller and the agent between which it may pass. */
  scope: string;
  value: string;
  rule: string;
  /** The quote that was added around the marker, where the value had none. */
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
  /** Whether its agent's replies are searched for the secret. Once set, it stays set. */
  isWatched: boolean;
}

export interface DepositStore {
  /** Inserts or renews rows, as last seen at `at`. */
  put(owner: string, rows: readonly SeenRow[], at: number): Promise<void>;
  /** Returns the rows with these REFs that were last seen after `since`. */
  get(owner: string, refs: readonly string[], since: number): Promise<DepositRow[]>;
  /** Returns the watched rows of a scope that were last seen after `since`, latest first. */
  watched(scope: string, since: number, limit: number): Promise<DepositRow[]>;
  /** Deletes up to `limit` rows last seen by `cutoff`. Returns when the oldest remaining row was last seen. */
  prune(cutoff: number, limit: number): Promise<number | undefined>;
}
