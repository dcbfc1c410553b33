import { toBase64Url } from "../../../protocol/encoding.ts";
import type { Authenticator } from "./authenticator.ts";
import type { Caller } from "./caller.ts";
import { Grants } from "./grants.ts";
import { KeyTable } from "./key-table.ts";

const TOKEN_MS = 10 * 60_000;
const KEY_MS = 12 * 3_600_000;

/** Whoever followed the link to the console that this process printed. */
const CONSOLE_CALLER = "(console)";
const OPERATOR: Caller = { name: CONSOLE_CALLER, admin: true, grants: new Grants(["*"]) };

interface Expiring {
  expiresAt: number;
}

/** Lets whoever started this process into its console: a one-time token buys an admin key. Neither is stored. */
export class ConsoleLogins implements Authenticator {
  readonly #tokens = new KeyTable<Expiring>();
  #keys: KeyTable<Expiring> | undefined;

  issue(): string {
    return grant(this.#tokens, TOKEN_MS);
  }

  /** A key, if the token is fresh and unused. */
  redeem(token: string): string | undefined {
    const pass = this.#tokens.find(token);
    if (!isValid(pass)) return undefined;
    pass.expiresAt = 0;
    this.#keys ??= new KeyTable();
    return grant(this.#keys, KEY_MS);
  }

  authenticate(credential: string): Caller | undefined {
    return isValid(this.#keys?.find(credential)) ? { ...OPERATOR, credential } : undefined;
  }

  claimedName(credential: string): string | undefined {
    return this.authenticate(credential)?.name;
  }

  renew(caller: Caller): Caller | undefined {
    return caller.name === CONSOLE_CALLER ? caller : undefined;
  }
}

function grant(table: KeyTable<Expiring>, lifetime: number): string {
  const secret = toBase64Url(crypto.getRandomValues(new Uint8Array(24)));
  table.add(secret, { expiresAt: Date.now() + lifetime });
  return secret;
}

function isValid(pass: Expiring | undefined): pass is Expiring {
  return pass !== undefined && pass.expiresAt > Date.now();
}
