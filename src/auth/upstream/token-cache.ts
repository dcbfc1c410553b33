import { unlessAborted } from "../../../protocol/timers.ts";

/** How long a renewal that failed is not tried again, while the old token still serves. */
const RETRY_MS = 5000;
/** An older token has expired or was refused. */
const MOST_RECENT = 4;

export interface AccessToken {
  token: string;
  /** From then on a new one is fetched, while this one is still used. */
  renewAt: number;
  expiresAt: number;
}

/** One token, fetched once for all who wait and renewed before it expires. */
export class TokenCache {
  /** The tokens that it has given out lately, which an agent may echo. */
  recent: readonly string[] = [];
  readonly #obtain: (refused: string | undefined) => Promise<AccessToken>;
  #lease: AccessToken | undefined;
  #renewal: Promise<AccessToken> | undefined;
  #refused: string | undefined;

  /** `obtain` hears which token the agent has refused since the last one was obtained. */
  constructor(obtain: (refused: string | undefined) => Promise<AccessToken>) {
    this.#obtain = obtain;
  }

  async get(signal: AbortSignal): Promise<string> {
    const lease = this.#lease;
    const now = Date.now();
    if (!lease || now >= lease.expiresAt) return (await unlessAborted(this.#renew(), signal)).token;
    if (now >= lease.renewAt) this.#renew().catch(() => (lease.renewAt = Date.now() + RETRY_MS));
    return lease.token;
  }

  /** Of many requests that were refused with one token, only the first causes a renewal. */
  drop(token: string): void {
    if (this.#lease?.token !== token) return;
    this.#lease = undefined;
    this.#refused = token;
  }

  #renew(): Promise<AccessToken> {
    this.#renewal ??= this.#obtain(this.#refused)
      .then((lease) => {
        this.#lease = lease;
        this.recent = [...new Set([...this.recent, lease.token])].slice(-MOST_RECENT);
        this.#refused = undefined;
        return lease;
      })
      .finally(() => (this.#renewal = undefined));
    return this.#renewal;
  }
}
