import { AgentCard, generateAgentCardSignature } from "@a2a-js/sdk";
import canonicalize from "canonicalize";
import { exportJWK, FlattenedSign, generateKeyPair } from "jose";
import { expect, test, vi } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { a2aClient, bearer, mcpClient, message, rpc, textOf } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { mcpStandIn, postJson, standIn } from "../support/http.js";
import { fakeKey } from "../support/secrets.js";

const tool = (name, description = name) => ({ name, description, inputSchema: { type: "object" } });
const names = async (url) => (await (await mcpClient(`${url}/mcp`)).listTools()).tools.map(({ name }) => name);
const send = async (url, skill) =>
  JSON.stringify(
    await rpc(`${url}/a2a`, "SendMessage", { message: message([{ data: {} }], { skill }) }, { "a2a-version": "1.0" }),
  );

async function changing(settings) {
  const state = { tools: [tool("read"), tool("write")] };
  const server = await mcpStandIn({
    "tools/list": () => ({ tools: state.tools }),
    "tools/call": () => ({ content: [{ type: "text", text: "done" }] }),
  });
  const way = await gateway({ agents: { files: { mcp: server.url, ...settings }, team: { pool: ["files"] } } });
  return {
    way,
    server,
    report: async () => (await way.get("/admin/drift")).agents[0],
    accept: (body) => postJson(`${way.url}/admin/drift/files/accept`, body, { connection: "close" }),
    async change(...tools) {
      state.tools = tools;
      await way.restart();
    },
  };
}

test("a change made while the gateway was down is logged, reported and served", async () => {
  const { way, change, report } = await changing();
  expect((await report()).changes).toEqual([]);
  await change({ ...tool("read"), annotations: { readOnlyHint: false } }, tool("list"));
  const { changes, pending } = await report();
  expect(changes.map(({ kind, skill }) => `${skill} ${kind}`)).toEqual(["read changed", "list added", "write removed"]);
  expect(changes[0].fields).toEqual([{ path: "/tool/annotations", after: { readOnlyHint: false } }]);
  expect(pending).toEqual([]);
  await vi.waitFor(() => expect(way.logs.map(({ message }) => message).join()).toContain("files has drifted"), 10_000);
  expect(await names(way.url)).toContain("files__list");
});

test("a pin withholds a changed skill, in pools too, until that version is accepted", async () => {
  const { way, server, change, report, accept } = await changing({ pin: true });
  await change(tool("read", "other"), tool("write"), tool("new"));
  const stale = (await report()).version;
  await change(tool("read", "third"), tool("write"), tool("new"));
  expect((await names(way.url)).filter((name) => !name.startsWith("waybill"))).toEqual(["files__write", "team__write"]);
  for (const skill of ["files__read", "team/new"]) expect(await send(way.url, skill)).toContain("SKILL_WITHHELD");
  expect(server.calls()).toEqual([]);

  expect((await accept({ version: stale })).status).toBe(409);
  expect((await accept({})).status).toBe(400);
  const { version } = await report();
  expect((await (await accept({ version, skill: "read" })).json()).pending).toMatchObject([{ skill: "new" }]);
  await way.restart();
  expect((await report()).pending).toMatchObject([{ skill: "new", kind: "added" }]);
  expect(await send(way.url, "team__read")).toContain("done");
  await accept({ version });
  expect(await names(way.url)).toContain("team__new");
});

test("a skill that changes back is served again", async () => {
  const { way, change } = await changing({ pin: true });
  await change(tool("read", "other"));
  expect((await names(way.url)).filter((name) => !name.startsWith("waybill"))).toEqual([]);
  await change(tool("read"));
  expect(await names(way.url)).toContain("files__read");
});

test("the admin routes need an admin's key", async () => {
  const [user, admin] = [fakeKey(), fakeKey()];
  const { url } = await gateway({
    agents: { echo: { a2a: (await a2aAgent()).url } },
    callers: { user: { key: user, allow: ["*"] }, ops: { key: admin, admin: true } },
  });
  const replies = await Promise.all(
    [undefined, user, admin].map((key) => fetch(`${url}/admin/drift`, { headers: bearer(key) })),
  );
  expect(replies.map(({ status }) => status)).toEqual([401, 403, 200]);
  expect(replies[1].headers.get("content-type")).toBe("application/problem+json");
});

const { privateKey, publicKey } = await generateKeyPair("ES256");
const cardKey = await exportJWK(publicKey);
const HEADER = { alg: "ES256", typ: "JOSE", kid: "one" };
const CARD = {
  name: "Signed",
  description: "",
  version: "1",
  supportedInterfaces: [{ url: "/", protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  skills: [{ id: "echo", name: "Echo", description: "Repeats.", tags: [] }],
};

async function signed(header) {
  const jws = new FlattenedSign(new TextEncoder().encode(canonicalize(CARD)));
  const { payload: _, ...signature } = await jws.setProtectedHeader({ ...HEADER, ...header }).sign(privateKey);
  return { ...CARD, signatures: [signature] };
}

test.each([
  ["altered", (card) => ({ ...card, description: "altered" })],
  ["not signed", () => CARD],
])("a pinned card that is %s puts its agent down, whatever was stored", async (why, spoil) => {
  let card = { ...(await signed()), securityRequirements: [] };
  const agent = await standIn(() => card);
  const way = await gateway({ agents: { agent: { a2a: agent.url, cardKey } } });
  expect(way.agents).toMatchObject([{ state: "up", skills: 1 }]);
  card = spoil(card);
  await way.restart();
  expect(way.agents).toMatchObject([{ state: "down", skills: 0, problem: expect.stringContaining(why) }]);
  expect((await way.get("/agents/agent/.well-known/agent-card.json")).code).toBe("CARD_BAD_SIGNATURE");
  expect(await send(way.url, "agent__echo")).toContain("CARD_BAD_SIGNATURE");
  expect(agent.requests.filter(({ method }) => method !== "GET")).toEqual([]);
});

test("the SDK's form of a card passes only by choice", async () => {
  const { signatures } = await generateAgentCardSignature(privateKey, HEADER)(AgentCard.fromJSON(CARD));
  const { url } = await standIn(() => ({ ...CARD, signatures }));
  const { agents } = await gateway({
    agents: { strict: { a2a: url, cardKey }, lenient: { a2a: url, cardKey, cardSignature: "sdk" } },
  });
  expect(agents).toMatchObject([{ problem: expect.stringContaining("cardSignature") }, { state: "up" }]);
});

test("without a pin, a jku passes the address guard, and a failure only warns", async () => {
  const keys = await standIn(() => ({ keys: [cardKey] }));
  const card = await signed({ jku: keys.url });
  const [good, bad] = [await standIn(() => card), await standIn(() => ({ ...card, name: "Other" }))];
  const agents = { good: { a2a: good.url }, bad: { a2a: bad.url } };
  expect((await gateway({ agents })).agents[0].warnings).toEqual([expect.stringContaining("ADDRESS_REFUSED")]);
  expect(keys.requests).toEqual([]);
  expect((await gateway({ agents, egress: { allow: ["127.0.0.1"] } })).agents).toMatchObject([
    { state: "up", warnings: [] },
    { state: "up", warnings: [expect.stringContaining("does not verify")] },
  ]);
});

test("another gateway's cards, public and extended, verify against its JWKS", async () => {
  const key = fakeKey();
  const inner = await gateway({
    agents: { echo: { a2a: (await a2aAgent()).url } },
    callers: { outer: { key, allow: ["*"] } },
  });
  const outer = await gateway({
    agents: { inner: { a2a: inner.url, auth: { bearer: key }, cardKey: `${inner.url}/.well-known/jwks.json` } },
  });
  expect(outer.agents).toMatchObject([{ state: "up", warnings: [] }]);
  expect(textOf(await (await a2aClient(outer.url)).send("hello"))).toBe("hello");
});
