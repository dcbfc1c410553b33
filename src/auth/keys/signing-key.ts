import { calculateJwkThumbprint, type JWK } from "jose";
import type { Signer } from "../../../cards/signature.ts";
import { fromBase64, toBase64Url, utf8 } from "../../../protocol/encoding.ts";
import { WaybillError } from "../../../protocol/errors.ts";
import type { HANDLE_ALGORITHMS } from "../../../protocol/handle/claims.ts";

export type SigningAlgorithm = (typeof HANDLE_ALGORITHMS)[number];

const WEB_CRYPTO = {
  EdDSA: { name: "Ed25519" },
  ES256: { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" },
};

/** What PKCS #8 puts before an Ed25519 seed (RFC 8410). */
const SEED_PREFIX = [0x30, 0x2e, 2, 1, 0, 0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 4, 0x22, 4, 0x20];

export interface SigningKey extends Signer {
  publicJwk: JWK;
}

/** A platform's quicker way to sign than Web Crypto, given the private key. */
export type CreateSign = (privateJwk: JWK) => Signer["sign"];

/** A new key as base64url: 32 random bytes for EdDSA, PKCS #8 for ES256. */
export async function generateSigningKey(alg: SigningAlgorithm): Promise<string> {
  if (alg === "EdDSA") return toBase64Url(crypto.getRandomValues(new Uint8Array(32)));
  const { privateKey } = await crypto.subtle.generateKey(WEB_CRYPTO.ES256, true, ["sign"]);
  return toBase64Url(new Uint8Array(await crypto.subtle.exportKey("pkcs8", privateKey)));
}

export async function importSigningKey(text: string, createSign?: CreateSign): Promise<SigningKey> {
  const { alg, key } = await decode(text).catch(() => {
    throw new WaybillError("INVALID_CONFIG", "WAYBILL_SIGNING_KEY is no signing key. Make one with: waybill keys new");
  });
  const { kty, crv, x, y, d } = await crypto.subtle.exportKey("jwk", key);
  const publicPart = { kty, crv, x, ...(y && { y }) };
  const kid = await calculateJwkThumbprint(publicPart);
  const sign =
    createSign?.({ ...publicPart, d }) ??
    (async (input: string) => toBase64Url(new Uint8Array(await crypto.subtle.sign(WEB_CRYPTO[alg], key, utf8(input)))));
  return { alg, kid, sign, publicJwk: { ...publicPart, kid, alg, use: "sig" } };
}

async function decode(text: string) {
  const bytes = fromBase64(text.trim());
  const pkcs8 = bytes.length === 32 ? Uint8Array.of(...SEED_PREFIX, ...bytes) : bytes;
  const alg: SigningAlgorithm = pkcs8.length === SEED_PREFIX.length + 32 ? "EdDSA" : "ES256";
  return { alg, key: await crypto.subtle.importKey("pkcs8", pkcs8, WEB_CRYPTO[alg], true, ["sign"]) };
}
