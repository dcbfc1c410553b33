import { toBase64Url } from "../../../protocol/encoding.ts";
import type { Authenticator } from "./authenticator.ts";
import type { Caller } from "./caller.ts";
import { Grants } from "./grants.ts";
import { KeyTable } from "./key-table.ts";

const TOKEN_MS = 10 * 60_000;
const KEY_MS = 12 * 3_600_000;

/** The operator who followed the console link that this process printed. */
export const CONSOLE_CALLER = "(console)";
const OPERATOR: Caller = { name: CONSOLE_CALLER, admin: true, grants: new Grants(["*"]) };

interface Expiring {
  expiresAt: number;
}

/** Console login for whoever started this process: a one-time token buys an admin key. Both live only in memory. */
export class ConsoleLogins implements Authenticator {
  readonly #tokens = new KeyTable<Expiring>();
  #keys: KeyTable<Expiring> | undefined;

  issue(): string {
    return issueSecret(this.#tokens, TOKEN_MS);
  }

  /** Exchanges a token for a key. Returns undefined if the token is unknown, expired or used. */
  redeem(token: string): string | undefined {
    const entry = this.#tokens.find(token);
    if (!isValid(entry)) return undefined;
    entry.expiresAt = 0;
    this.#keys ??= new KeyTable();
    return issueSecret(this.#keys, KEY_MS);
  }

  authenticate(credential: string): Caller | undefined {
    const entry = this.#keys?.find(credential);
    return isValid(entry) ? { ...OPERATOR, credential, expiresAt: entry.expiresAt } : undefined;
  }

  renew(caller: Caller): Caller | undefined {
    return caller.name === CONSOLE_CALLER && this.authenticate(caller.credential ?? "") ? caller : undefined;
  }

  /** Ends a key that `redeem` gave. Returns false for any other. */
  end(credential: string): boolean {
    const entry = this.#keys?.find(credential);
    if (entry) entry.expiresAt = 0;
    return entry !== undefined;
  }
}

function issueSecret(table: KeyTable<Expiring>, lifetime: number): string {
  const secret = toBase64Url(crypto.getRandomValues(new Uint8Array(24)));
  table.add(secret, { expiresAt: Date.now() + lifetime });
  return secret;
}

function isValid(entry: Expiring | undefined): entry is Expiring {
  return entry !== undefined && entry.expiresAt > Date.now();
}
