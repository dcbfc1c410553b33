import type { Caller } from "./caller.ts";
import type { Outside } from "./issuer-keys.ts";
import type { RequestAddress } from "./resource.ts";

/** The extension point for a way to log in. `Callers` tries the console's keys, the configured keys, and then OAuth. */
export interface Authenticator {
  /**
   * Turns a bearer credential into a caller. It returns undefined at once for a credential that is not of its sort, so
   * that the next may try, and rejects for one that is of its sort and bad.
   */
  authenticate(credential: string, address: RequestAddress, outside: Outside): Caller | Promise<Caller> | undefined;
  /** The name of the caller that a credential claims to be, without any lookup. The Worker chooses a shard by it. */
  claimedName(credential: string): string | undefined;
  /** A caller that it admitted earlier, with the rights that the caller has now. Returns undefined for any other. */
  renew(caller: Caller): Caller | undefined;
}
