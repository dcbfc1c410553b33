import { CompactEncrypt, compactDecrypt } from "jose";
import { fromBase64, fromUtf8, toBase64Url, utf8 } from "../../protocol/encoding.ts";
import { WaybillError } from "../../protocol/errors.ts";

declare const content: unique symbol;

/** A secret of type `T` as a compact JWE. It is stored in the row that needs it, and so shares that row's commit. */
export type Locked<T> = string & { readonly [content]: T };

export function generateVaultKey(): string {
  return toBase64Url(crypto.getRandomValues(new Uint8Array(32)));
}

/** Encrypts the secrets that we must keep, under a key that is held outside the database. */
export class Vault {
  readonly #key: Uint8Array;

  constructor(key: string) {
    if (!/^[\w+/-]{43}=?$/.test(key.trim())) {
      throw new WaybillError("INVALID_CONFIG", "WAYBILL_VAULT_KEY is no vault key. Make one with: waybill keys new");
    }
    this.#key = fromBase64(key.trim());
  }

  async lock<T>(secret: T): Promise<Locked<T>> {
    const jwe = new CompactEncrypt(utf8(JSON.stringify(secret))).setProtectedHeader({ alg: "dir", enc: "A256GCM" });
    return (await jwe.encrypt(this.#key)) as Locked<T>;
  }

  async unlock<T>(locked: Locked<T>): Promise<T> {
    const { plaintext } = await compactDecrypt(locked, this.#key, { keyManagementAlgorithms: ["dir"] }).catch(() => {
      throw new WaybillError(
        "INVALID_CONFIG",
        "A stored secret was locked under another WAYBILL_VAULT_KEY. Restore that.",
      );
    });
    return JSON.parse(fromUtf8(plaintext));
  }
}
