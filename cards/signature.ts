import { canonicalJson } from "../protocol/canonical.ts";
import { toBase64Url } from "../protocol/encoding.ts";
import { isObject, type JsonObject } from "../protocol/json.ts";

/** Signs with the gateway's current key. */
export interface Signer {
  alg: string;
  kid: string;
  /** Gives the base64url signature of a JWS signing input. */
  sign(input: string): string | Promise<string>;
}

/**
 * Signs a card by A2A §8.4. The official JavaScript SDK drops empty values before it verifies, even
 * required ones and those in schemas; where that changes the card, a second signature covers its form.
 */
export async function signCard(card: JsonObject, signer: Signer, jwksUrl: string): Promise<JsonObject> {
  const header = toBase64Url(JSON.stringify({ alg: signer.alg, typ: "JOSE", kid: signer.kid, jku: jwksUrl }));
  const forms = new Set([canonicalJson(card), canonicalJson(withoutEmptyValues(card))]);
  const signatures = [...forms].map(async (form) => ({
    protected: header,
    signature: await signer.sign(`${header}.${toBase64Url(form)}`),
  }));
  return { ...card, signatures: await Promise.all(signatures) };
}

function withoutEmptyValues(value: unknown): unknown {
  if (Array.isArray(value)) {
    const items = value.map(withoutEmptyValues).filter((item) => item !== undefined);
    return items.length > 0 ? items : undefined;
  }
  if (isObject(value)) {
    const entries = Object.entries(value).map(([key, item]) => [key, withoutEmptyValues(item)]);
    const kept = entries.filter(([, item]) => item !== undefined);
    return kept.length > 0 ? Object.fromEntries(kept) : undefined;
  }
  return value === "" || value === null ? undefined : value;
}
