import * as z from "zod";
import { isObject } from "./json.ts";

const publicKey = z
  .looseObject({ kty: z.enum(["OKP", "EC", "RSA"]), kid: z.string().optional() })
  .refine((key) => !("d" in key), "expected a public key, and this one is private");

/** A JWKS, or a lone JWK as a set of one. */
export const keySetSchema = z.preprocess(
  (value) => (isObject(value) && !("keys" in value) ? { keys: [value] } : value),
  z.object({ keys: z.array(publicKey).min(1) }),
);
