import { createHash } from "node:crypto";
import canonicalize from "canonicalize";
import { base64url, createLocalJWKSet, decodeJwt, jwtVerify } from "jose";
import { expect, test } from "vitest";
import { verifyHandle } from "../../protocol/handle/index.ts";
import { generateKeys } from "../../src/auth/keys/keyring.ts";
import { a2aAgent } from "../support/a2a-agent.js";
import { a2aClient, bearer, textOf } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { fakeKey } from "../support/secrets.js";

const sha256 = (text) => createHash("sha256").update(text).digest("hex");
const [alice, bob, admin] = [fakeKey(), fakeKey(), fakeKey()];

/** What the agent could read while it had the work. */
let during;
const agent = await a2aAgent({
  async execute(turn) {
    const claims = decodeJwt(turn.message.metadata["waybill/handle"]);
    const refs = [claims.payload, ...(claims.payload.parts ?? [])].flatMap(({ ref }) => ref ?? []);
    const blobs = await Promise.all(refs.map(async (ref) => (await fetch(ref.url)).text()));
    during = { claims, refs, blobs, trail: await get(`/trails/${claims.task}`, admin) };
    turn.artifact("done");
    turn.status("COMPLETED");
  },
});
const { url, get } = await gateway({
  agents: { agent: { a2a: agent.url }, strict: { a2a: agent.url, boundary: { oversize: "reject" } } },
  default: "agent",
  callers: { alice: { key: alice, allow: ["*"] }, bob: { key: bob, allow: ["*"] }, ops: { key: admin, admin: true } },
});
const client = await a2aClient(url, { key: alice });
const jwks = await get("/.well-known/jwks.json");
const lastHandle = () => agent.messages.at(-1).metadata["waybill/handle"];

test("the agent gets a handle that verifyHandle and plain jose both accept", async () => {
  const task = await client.send("hello", {
    skill: "agent__echo",
    metadata: { "waybill/context": { summary: "brief", history: ["x"] } },
  });
  const claims = await verifyHandle(lastHandle(), {
    jwks: `${url}/.well-known/jwks.json`,
    audience: agent.url,
    issuer: url,
  });
  expect(claims).toMatchObject({
    v: 1,
    sub: "alice",
    to: "agent",
    task: task.id,
    contextId: task.contextId,
    path: [],
    parents: [],
  });
  expect(claims.payload).toEqual({ skill: "echo", parts: [{ text: "hello" }], context: { summary: "brief" } });
  expect(claims.budget).toEqual({ hops: 15, deadline: claims.exp });
  const { protectedHeader } = await jwtVerify(lastHandle(), createLocalJWKSet(jwks), { audience: agent.url });
  expect(protectedHeader).toEqual({ alg: "EdDSA", typ: "waybill+jwt", kid: jwks.keys[0].kid });
});

test("each way in which a handle can be wrong has its own code", async () => {
  await client.send("hello");
  const handle = lastHandle();
  const [header, body, signature] = handle.split(".");
  const encode = (value) => base64url.encode(JSON.stringify(value));
  const codeOf = (token, options) =>
    verifyHandle(token, { jwks, audience: agent.url, ...options }).catch(({ code }) => code);
  expect(await codeOf(`${header}.${encode({ ...decodeJwt(handle), sub: "bob" })}.${signature}`)).toBe(
    "HANDLE_BAD_SIGNATURE",
  );
  expect(await codeOf(handle, { now: new Date(Date.now() + 2 * 3600_000) })).toBe("HANDLE_EXPIRED");
  expect(await codeOf(handle.padEnd(65_537, "A"))).toBe("HANDLE_TOO_LARGE");
  expect(await codeOf(`${encode({ alg: "none" })}.${body}.`)).toBe("HANDLE_UNSIGNED");
  expect(await codeOf(handle, { audience: "https://other.example" })).toBe("HANDLE_WRONG_AUDIENCE");
  expect(await codeOf(handle, { issuer: "https://other.example" })).toBe("HANDLE_WRONG_ISSUER");
  expect(await codeOf(handle, { jwks: { keys: [] } })).toBe("HANDLE_UNKNOWN_KEY");
  expect(await codeOf("nonsense")).toBe("HANDLE_MALFORMED");
});

test("a handoff is on record before the agent has it, and then gets its outcome", async () => {
  const task = await client.send("hello");
  expect(during.trail.handoffs).toMatchObject([
    { handle: lastHandle(), agent: "agent", outcome: "TASK_STATE_WORKING", stripped: [] },
  ]);
  expect((await get(`/trails/${task.id}`, alice)).handoffs[0].outcome).toBe("TASK_STATE_COMPLETED");
  expect(await get(`/trails/${task.id}`, bob)).toEqual(await get("/trails/unknown", bob));
});

test("a large part spills to a blob that its ticket opens while the handoff is open", async () => {
  const big = { text: "é".repeat(150_000) };
  expect(textOf(await client.send([{ text: "small" }, big]))).toBe("done");
  expect(agent.messages.at(-1).parts[1]).toEqual(big);
  expect(lastHandle().length).toBeLessThan(2000);
  const [ref] = during.refs;
  expect(during.claims.payload.parts).toEqual([{ text: "small" }, { ref }]);
  expect(during.blobs).toEqual([canonicalize(big)]);
  expect(ref).toMatchObject({ sha256: sha256(canonicalize(big)), size: Buffer.byteLength(canonicalize(big)) });

  const statusFor = async (key) => (await fetch(`${url}/blobs/${ref.sha256}`, { headers: bearer(key) })).status;
  expect((await fetch(ref.url)).status).toBe(403);
  expect([await statusFor(alice), await statusFor(admin), await statusFor(bob), await statusFor()]).toEqual([
    200, 200, 404, 401,
  ]);
});

test("many small parts spill as one", async () => {
  const parts = Array.from({ length: 3000 }, (_, n) => ({ text: `part ${n}` }));
  await client.send(parts);
  expect(JSON.parse(during.blobs[0])).toEqual({ parts });
});

test("with oversize: reject, all is inline up to the cap, and refused past it", async () => {
  await client.send("x".repeat(40_000), { skill: "strict__echo" });
  expect(during.claims.payload.parts[0].text).toHaveLength(40_000);
  const sent = agent.messages.length;
  const task = await client.send("x".repeat(50_000), { skill: "strict__echo" });
  expect(task.status.state).toBe("TASK_STATE_REJECTED");
  expect(task.metadata["waybill/error"]).toEqual({ code: "HANDLE_TOO_LARGE" });
  expect(agent.messages).toHaveLength(sent);
});

test("an ES256 key signs too, and the key before it stays in the JWKS", async () => {
  const echo = await a2aAgent();
  const settings = { agents: { echo: { a2a: echo.url } } };
  const before = await gateway(settings);
  await before.close();
  const after = await gateway(settings, { directory: before.directory, env: await generateKeys("ES256") });
  await (await a2aClient(after.url)).send("hello");
  const keys = await after.get("/.well-known/jwks.json");
  expect(keys.keys.map(({ alg, d }) => [alg, d])).toEqual([
    ["ES256", undefined],
    ["EdDSA", undefined],
  ]);
  expect((await verifyHandle(echo.messages[0].metadata["waybill/handle"], { jwks: keys, audience: echo.url })).to).toBe(
    "echo",
  );
});

test("a handle that we can't verify lowers the hops, and none left is the end", async () => {
  const claiming = (hops) => ({
    metadata: { "waybill/handle": `e30.${base64url.encode(JSON.stringify({ budget: { hops } }))}.AA` },
  });
  await client.send("on", claiming(1000));
  expect(during.claims.budget.hops).toBe(15);
  await client.send("on", claiming(3));
  expect(during.claims.budget.hops).toBe(2);
  expect((await client.send("on", claiming(0))).metadata["waybill/error"].code).toBe("HOP_LIMIT");
});
