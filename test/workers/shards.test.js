import { decodeJwt } from "jose";
import { expect, test, vi } from "vitest";
import { CALL_HEADER, NAME_HEADER, shardOfId, shardOfOwner } from "../../adapters/workers/objects.ts";
import { a2aAgent } from "../support/a2a-agent.js";
import { adminOf } from "../support/admin.js";
import { a2aClient, bearer, mcpClient, textOf } from "../support/clients.js";
import { mcpStandIn, postJson } from "../support/http.js";
import { fakeKey } from "../support/secrets.js";
import { worker } from "../support/worker.js";
import { startWorker } from "../support/worker-runtime.js";

const PATIENT = { timeout: 15_000 };
const LATER = { returnImmediately: true };
const keys = { alice: fakeKey(), bob: fakeKey(), ops: fakeKey() };
const callers = {
  alice: { key: keys.alice, allow: "*" },
  bob: { key: keys.bob, allow: "*" },
  ops: { key: keys.ops, admin: true },
};

const [echo, holding, broken] = [await a2aAgent(), await worker(), Object.assign(await worker(), { status: 503 })];
const { url } = await startWorker({
  config: {
    agents: {
      echo: { a2a: echo.url },
      holding: { a2a: holding.url },
      broken: { a2a: broken.url, onFailure: { then: "escalate" } },
    },
    callers,
    egress: { allow: "127.0.0.1" },
  },
});
const [alice, bob] = [await a2aClient(url, { key: keys.alice }), await a2aClient(url, { key: keys.bob })];
const admin = adminOf(url, keys.ops);
const get = (path, key) => fetch(url + path, { headers: bearer(key) });
const refOf = ({ metadata }) => decodeJwt(metadata["waybill/handle"]).payload.parts[0].ref;

test("an id names its caller's shard, and of the other shards' callers only an admin reads its trail", async () => {
  expect(new Set(Object.keys(keys).map(shardOfOwner)).size).toBe(3);
  const { id } = await alice.send("hi", { skill: "echo__echo" });
  expect(shardOfId(id)).toBe(shardOfOwner("alice"));
  expect((await (await get(`/trails/${id}`, keys.ops)).json()).handoffs).toMatchObject([{ agent: "echo" }]);
  expect((await get(`/trails/${id}`, keys.bob)).status).toBe(404);
  await expect(bob.get(id)).rejects.toThrow(/no such task/);
});

test("a part and a result larger than a row arrive whole, and an admin reads the blob", async () => {
  const text = "語 é 😀 ".repeat(280_000);
  const { id } = await alice.send(text, { skill: "echo__echo" });
  expect(textOf(await alice.get(id)) === text).toBe(true);
  const blob = `/blobs/${refOf(echo.messages.at(-1)).sha256}`;
  expect((await (await get(blob, keys.ops)).json()).text === text).toBe(true);
  expect((await get(blob, keys.bob)).status).toBe(404);
});

test("a ticket opens a blob without a login, until its handoff is over", async () => {
  let finish;
  const finished = new Promise((resolve) => (finish = resolve));
  const agent = await a2aAgent({ execute: (turn) => finished.then(() => turn.status("COMPLETED")) });
  await admin("PUT", "/agents/reader", { a2a: agent.url });
  const text = "many words ".repeat(4000);
  const sending = bob.send(text, { skill: "reader__echo" });
  const ref = refOf(await vi.waitUntil(() => agent.messages[0], PATIENT));
  expect(await (await fetch(ref.url)).json()).toEqual({ text });
  finish();
  await sending;
  expect((await fetch(ref.url)).status).toBe(403);
});

test("an admin pages through the escalations of all shards, and resolves each", async () => {
  const owners = new Map();
  for (const client of [alice, bob, alice]) {
    owners.set((await client.send("help", { skill: "broken__echo", configuration: LATER })).id, client);
  }
  await expect.poll(async () => (await admin("GET", "/escalations")).body.total, PATIENT).toBe(3);
  const first = (await admin("GET", "/escalations?pageSize=2")).body;
  const second = (await admin("GET", `/escalations?pageSize=2&pageToken=${first.nextPageToken}`)).body;
  const listed = [...first.escalations, ...second.escalations].map(({ taskId }) => taskId);
  expect(listed.sort()).toEqual([...owners.keys()].sort());
  for (const [id, client] of owners) {
    expect((await admin("POST", `/escalations/${id}`, { action: "answer", parts: [{ text: id }] })).status).toBe(200);
    expect(textOf(await client.get(id))).toBe(id);
  }
});

test("a registration and its removal are in force at once on a shard that is running", async () => {
  await alice.send("hi", { skill: "echo__echo" });
  expect((await admin("PUT", "/agents/joined", { a2a: holding.url })).status).toBe(201);
  expect(textOf(await alice.send("hi", { skill: "joined__echo" }))).toBe("hi");
  await admin("DELETE", "/agents/joined");
  await expect(alice.send("hi", { skill: "joined__echo" })).rejects.toThrow(/joined/);
});

test("an accepted drift is in force at once, also on a shard that had not seen the change", async () => {
  let tools = [{ name: "read", inputSchema: { type: "object" } }];
  const server = await mcpStandIn({ "tools/list": () => ({ tools }) });
  const { url } = await startWorker({
    config: { agents: { files: { mcp: server.url, pin: true, health: { interval: "1h" } } }, callers },
  });
  const client = await mcpClient(`${url}/mcp`, { era: "legacy", key: keys.alice });
  const described = async () => (await client.listTools()).tools.find(({ name }) => name === "files__read");
  expect(await described()).toBeDefined();

  tools = [{ ...tools[0], description: "Reads more." }];
  const admin = adminOf(url, keys.ops);
  const report = async () => (await admin("GET", "/drift")).body.agents[0];
  await expect.poll(report, PATIENT).toMatchObject({ pending: [{ skill: "read" }] });
  expect((await admin("POST", "/drift/files/accept", { version: (await report()).version })).status).toBe(200);
  expect((await described()).description).toContain("Reads more.");
});

test("the objects' own headers do nothing from outside", async () => {
  const { id } = await alice.send("private", { skill: "echo__echo" });
  const calls = [
    [`shard-${shardOfId(id)}`, "load", id],
    ["registry", "all", "public-key"],
  ];
  for (const [object, method, argument] of calls) {
    const plain = await postJson(url, [argument], bearer(keys.bob));
    const headed = await postJson(url, [argument], {
      ...bearer(keys.bob),
      [NAME_HEADER]: object,
      [CALL_HEADER]: method,
    });
    expect([headed.ok, await headed.text()]).toEqual([false, await plain.text()]);
  }
});
