import assert from "node:assert/strict";
import { toBase64Url } from "../../../dist/protocol/encoding.js";
import { claimsSchema, HANDLE_TYPE } from "../../../dist/protocol/handle/claims.js";
import { verifyHandle } from "../../../dist/protocol/handle/verify.js";
import { isObject } from "../../../dist/protocol/json.js";
import { KEY } from "../../../dist/protocol/metadata.js";
import { importSigningKey } from "../../../dist/src/auth/keys/signing-key.js";
import { chainFrom, readOwnKeys } from "../../../dist/src/dispatch/metadata.js";
import { assertPasses, assertPlain, assertSame, refusal, unlessRefused } from "../oracles.js";

// A fixed key, so that a seed gives the same run.
const key = await importSigningKey(toBase64Url(new Uint8Array(32)));
const options = { jwks: { keys: [key.publicJwk] }, audience: "agent", issuer: "gateway", now: new Date(150_000) };
const header = { alg: key.alg, typ: HANDLE_TYPE, kid: key.kid };
const claims = {
  ...{ v: 1, jti: "j", iat: 100, exp: 200, iss: "gateway", sub: "me", to: "one", aud: "agent" },
  ...{ task: "t", contextId: "c", path: ["one"], parents: ["0".repeat(64)], budget: { hops: 3, deadline: 200 } },
  payload: { skill: "s", parts: [{ text: "hi" }, { ref: { sha256: "0".repeat(64), size: 1, url: "a:b" } }] },
};

async function sign(...pieces) {
  const input = pieces.map((piece) => toBase64Url(JSON.stringify(piece ?? null))).join(".");
  return `${input}.${await key.sign(input)}`;
}

async function verified(handle) {
  const { hops } = chainFrom(handle, { hops: 16 });
  assert.ok(hops <= 16 && hops === Math.floor(hops), "a handle never raises the hops");
  return verifyHandle(handle, options).catch((error) => {
    refusal(error);
    assert.match(error.code, /^HANDLE_/, "a refusal has a handle's code");
  });
}

const genuine = await sign(header, claims);

export const altered = {
  samples: [genuine],
  async check(handle) {
    const read = await verified(handle);
    if (read) assertSame(read, claims, "no change of the claims is accepted");
    // A handle's digest names it in a chain, so a second spelling would be a second handle.
    if (read) assert.ok(handle === genuine, "a handle has one spelling");
    return read;
  },
};

export const signed = {
  samples: [{ header, claims }],
  words: ["none", "HS256", "ES256", "crit", "b64", "jwk", "nbf"],
  async check(input) {
    const read = await verified(await sign(input?.header, input?.claims));
    if (!read) return;
    assertPlain(read);
    assertPasses(claimsSchema, read, "the claims are valid");
    assert.ok(read.aud === "agent" && read.iss === "gateway" && read.exp > 150, "it is for us, and for now");
    return read;
  },
};

export const metadata = {
  samples: [{ [KEY.skill]: "s", [KEY.context]: { summary: "so far", done: [1] }, [KEY.handle]: "a.b.c", other: 1 }],
  check(value) {
    const lifted = isObject(value) && unlessRefused(() => readOwnKeys(value));
    if (!lifted) return;
    assertPlain(lifted);
    const given = { skill: value[KEY.skill], context: value[KEY.context], handle: value[KEY.handle] };
    assertSame(lifted, given, "our keys are lifted as they are");
    return lifted;
  },
};
