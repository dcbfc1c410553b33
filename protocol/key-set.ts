import * as z from "zod";
import { isObject } from "./json.ts";

const publicKey = z
  .looseObject({
    kty: z.enum(["OKP", "EC", "RSA"]).describe("The type of the key."),
    kid: z.string().optional().describe("The id of the key."),
  })
  .refine((key) => !("d" in key), "expected a public key, and this one is private");

/** Wraps a single JWK in a key set, and leaves anything else as it is. */
export function asKeySet(value: unknown): unknown {
  return isObject(value) && !("keys" in value) ? { keys: [value] } : value;
}

/** A JWKS of public keys, or a lone JWK as a set of one. */
export const keySetSchema = z.preprocess(
  asKeySet,
  z.object({ keys: z.array(publicKey).min(1).describe("Public JWKs.") }),
);
