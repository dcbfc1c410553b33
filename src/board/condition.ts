import { WaybillError } from "../../protocol/errors.ts";
import type { Condition } from "./store.ts";

/** Throws unless a write's condition holds for the key's latest version (undefined if the key does not exist). */
export function assertHolds({ ifMatch, ifNoneMatch }: Condition, latest: number | undefined): void {
  if ((!ifMatch || namesVersion(ifMatch, latest)) && !namesVersion(ifNoneMatch, latest)) return;
  const state = latest === undefined ? "does not exist" : `is at version ${latest}`;
  throw new WaybillError("PRECONDITION_FAILED", `The key ${state}. Read it again, and write from what it holds.`);
}

export function namesVersion(versions: Condition["ifMatch"], version: number | undefined): boolean {
  return version !== undefined && (versions === "*" || (versions ?? []).includes(version));
}
