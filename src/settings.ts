import { Callers } from "./auth/callers/callers.ts";
import { ContextBoundary } from "./boundary/boundary.ts";
import { configuredSecrets } from "./boundary/configured-secrets.ts";
import type { Config } from "./config/schema.ts";

/** What the admin API adds to a configuration, beside its agents. */
export interface Membership {
  /** The agents that the file doesn't vouch for. */
  registered: ReadonlySet<string>;
  draining: ReadonlySet<string>;
}

/** One configuration, with all that is made of it. Parts of the gateway ask for the current one each time. */
export class Settings {
  readonly config: Config;
  readonly membership: Membership;
  readonly boundary: ContextBoundary;
  readonly callers: Callers;
  readonly #own: readonly string[];

  /** `own` are the gateway's secrets, which the configuration doesn't hold. */
  static first(config: Config, own: readonly string[]): Settings {
    return new Settings(config, { registered: new Set(), draining: new Set() }, own);
  }

  private constructor(config: Config, membership: Membership, own: readonly string[], before?: Settings) {
    const kept = (...keys: (keyof Config)[]) =>
      keys.every((key) => JSON.stringify(before?.config[key]) === JSON.stringify(config[key])) ? before : undefined;
    // Connections are pooled by the identity of `egress`.
    this.config = { ...config, egress: kept("egress")?.config.egress ?? config.egress };
    this.membership = membership;
    this.callers = kept("callers", "oauth", "anonymous")?.callers ?? new Callers(config, kept("oauth")?.callers);
    this.#own = own;

    const secrets = [...configuredSecrets(config, membership.registered), ...own];
    this.boundary = before?.boundary ?? new ContextBoundary(secrets, config.boundary);
    before?.boundary.reconfigure(secrets, config.boundary);
  }

  /** The settings that follow these. They keep whatever has not changed, and the boundary, which changes at once. */
  next(config: Config, membership: Membership): Settings {
    return new Settings(config, membership, this.#own, this);
  }
}
