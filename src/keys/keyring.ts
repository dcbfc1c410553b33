import type { JSONWebKeySet, JWK } from "jose";
import type { Store } from "../tasks/store.ts";
import {
  type CreateSign,
  generateSigningKey,
  importSigningKey,
  type SigningAlgorithm,
  type SigningKey,
} from "./signing-key.ts";
import { generateVaultKey, Vault } from "./vault.ts";

/** The gateway's two secrets, under the names that they have in the environment. */
export interface Keys {
  WAYBILL_SIGNING_KEY: string;
  WAYBILL_VAULT_KEY: string;
}

export interface Keyring {
  signer: SigningKey;
  vault: Vault;
  /** Every key that has signed from this store, so that old trails still verify. */
  jwks: JSONWebKeySet;
}

export async function generateKeys(alg: SigningAlgorithm = "EdDSA"): Promise<Keys> {
  return { WAYBILL_SIGNING_KEY: await generateSigningKey(alg), WAYBILL_VAULT_KEY: generateVaultKey() };
}

export async function openKeyring(keys: Keys, store: Store, createSign: CreateSign | undefined): Promise<Keyring> {
  const signer = await importSigningKey(keys.WAYBILL_SIGNING_KEY, createSign);
  const vault = new Vault(keys.WAYBILL_VAULT_KEY);
  const shelf = store.shelf<JWK>("public-key");
  await shelf.put(signer.kid, signer.publicJwk);
  const retired = [...(await shelf.all()).values()].filter(({ kid }) => kid !== signer.kid);
  return { signer, vault, jwks: { keys: [signer.publicJwk, ...retired] } };
}
