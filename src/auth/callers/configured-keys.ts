import type { Config } from "../../config/schema.ts";
import type { Authenticator } from "./authenticator.ts";
import type { Caller } from "./caller.ts";
import { Grants } from "./grants.ts";
import { KeyTable } from "./key-table.ts";

/** The keys under `callers` and `peers`. */
export class ConfiguredKeys implements Authenticator {
  readonly #byKey = new KeyTable<Caller>();
  readonly #byName = new Map<string, Caller>();

  constructor({ callers = {} }: Config) {
    for (const [name, { key, allow, rate, concurrency, ...rights }] of Object.entries(callers)) {
      const quota = { setting: `callers.${name}`, rate, concurrency };
      const caller = { ...rights, name, grants: new Grants(allow), quota };
      this.#byKey.add(key, caller);
      this.#byName.set(name, caller);
    }
  }

  authenticate(credential: string): Caller | undefined {
    const caller = this.#byKey.find(credential);
    return caller && { ...caller, credential };
  }

  claimedName(credential: string): string | undefined {
    return this.#byKey.find(credential)?.name;
  }

  renew({ name, credential }: Caller): Caller | undefined {
    const caller = credential === undefined ? undefined : this.authenticate(credential);
    return caller?.name === name ? caller : undefined;
  }

  named(name: string): Caller | undefined {
    return this.#byName.get(name);
  }
}
