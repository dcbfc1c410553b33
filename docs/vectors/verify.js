// A handle's verifier on node:crypto alone, to port from. Its steps are those of ../handoffs.md, "Verifying".
import { createHash, createPublicKey, verify } from "node:crypto";

/** For each algorithm, the curve of its key and the hash that `verify` must be told. */
const ALGORITHMS = new Map([
  ["EdDSA", { crv: "Ed25519", hash: null }],
  ["ES256", { crv: "P-256", hash: "sha256" }],
]);
const TEXTS = ["jti", "iss", "sub", "to", "aud", "task", "contextId"];

/** Gives the claims, or throws an error with a `code`. `now` is in seconds since the epoch. */
export function verifyHandle(handle, { jwks, issuer, audience, now }) {
  need(handle.length <= 65_536, "HANDLE_TOO_LARGE");
  const [head, body, signature, ...more] = handle.split(".");
  need(signature !== undefined && more.length === 0, "HANDLE_MALFORMED");
  const { alg, kid, typ } = decode(head);
  need(alg !== "none" && signature !== "", "HANDLE_UNSIGNED");
  need(ALGORITHMS.has(alg), "HANDLE_BAD_SIGNATURE");

  const { crv, hash } = ALGORITHMS.get(alg);
  const jwk = jwks.keys.find((key) => key.kid === kid && key.crv === crv);
  need(jwk, "HANDLE_UNKNOWN_KEY");
  const key = { key: createPublicKey({ key: jwk, format: "jwk" }), dsaEncoding: "ieee-p1363" };
  const bytes = Buffer.from(signature, "base64url");
  need(verify(hash, Buffer.from(`${head}.${body}`), key, bytes), "HANDLE_BAD_SIGNATURE");
  need(bytes.toString("base64url") === signature, "HANDLE_BAD_SIGNATURE");

  const claims = decode(body);
  need(typ === "waybill+jwt", "HANDLE_MALFORMED");
  need(claims.iss === issuer, "HANDLE_WRONG_ISSUER");
  need(claims.aud === audience, "HANDLE_WRONG_AUDIENCE");
  need(typeof claims.exp === "number" && typeof claims.iat === "number", "HANDLE_MALFORMED");
  need(now < claims.exp, "HANDLE_EXPIRED");
  need(claims.v === 1 && TEXTS.every((name) => typeof claims[name] === "string"), "HANDLE_MALFORMED");
  need([claims.path, claims.parents].every(Array.isArray) && claims.budget && claims.payload, "HANDLE_MALFORMED");
  return claims;
}

/** What `parents` holds for a handle, and a ref's `sha256` for its blob. */
export function digestOf(text) {
  return createHash("sha256").update(text, "utf8").digest("hex");
}

function decode(segment) {
  try {
    return Object(JSON.parse(Buffer.from(segment, "base64url")));
  } catch {
    need(false, "HANDLE_MALFORMED");
  }
}

function need(holds, code) {
  if (!holds) throw Object.assign(new Error(`The handle is refused: ${code}.`), { code });
}
