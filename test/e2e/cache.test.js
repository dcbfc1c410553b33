import { expect, test, vi } from "vitest";
import * as z from "zod";
import { a2aClient, mcpClient } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { mcpServer } from "../support/mcp-server.js";
import { fakeGitHubToken, fakeKey } from "../support/secrets.js";
import { asker, PATIENT, sayer, stateOf } from "../support/team-agents.js";

const [ann, bob] = [fakeKey(), fakeKey()];
const token = fakeGitHubToken();
let count = 0;

const register = (server) => {
  const tool = (name, readOnlyHint, more = () => ({})) =>
    server.registerTool(name, { inputSchema: z.looseObject({}), annotations: { readOnlyHint } }, (args) => ({
      content: [{ type: "text", text: `${++count} ${args.say ?? ""}${" ".repeat(args.pad ?? 0)}` }],
      ...more(),
    }));
  tool("read", true, () => ({ structuredContent: { count } }));
  tool("write", false);
  tool("fail", true, () => ({ isError: true }));
  tool("login", true);
  tool("leak", true, () => ({ structuredContent: { found: token } }));
  tool("pass", true, () => ({ structuredContent: { "waybill/handoff": { to: "sage" } } }));
};
const [tools, sage, curious] = await Promise.all([mcpServer({ register }), sayer(() => `${++count}`), asker()]);
const everything = { ttl: "1h", skills: ["*"] };
const running = await gateway({
  agents: {
    tools: { mcp: tools.url, cache: "1h", boundary: { allow: [{ skill: "login", arguments: ["/password"] }] } },
    passer: { mcp: tools.url, cache: "1h", handsOffTo: ["sage"] },
    brief: { mcp: tools.url, cache: "50ms" },
    one: { mcp: tools.url },
    two: { mcp: tools.url },
    both: { pool: ["one", "two"], cache: "1h" },
    sage: { a2a: sage.url, cache: everything },
    curious: { a2a: curious.url, cache: everything },
  },
  callers: { ann: { key: ann, allow: ["*"] }, bob: { key: bob, allow: ["*"] } },
  limits: { cacheBytes: "64KiB" },
});
const clients = { ann: await mcpClient(`${running.url}/mcp`, { key: ann }) };
clients.bob = await mcpClient(`${running.url}/mcp`, { key: bob });

const call = (name, args = {}, { as = "ann", _meta } = {}) => clients[as].callTool({ name, arguments: args, _meta });
const isHit = (result) => (result._meta ?? result.metadata)["waybill/cache"] !== undefined;
const trailOf = async ({ _meta }) => (await running.get(`/trails/${_meta["waybill/task"].id}`, ann)).handoffs;

test("a repeat of a read is a hit, whatever its order of keys and its trace, and leaves no handle", async () => {
  const traced = (digit) => ({ _meta: { traceparent: `00-${digit.repeat(32)}-${digit.repeat(16)}-01` } });
  const first = await call("tools__read", { a: 1, b: 2 }, traced("1"));
  const before = count;
  const second = await call("tools__read", { b: 2, a: 1 }, traced("2"));
  expect([isHit(first), isHit(second), count]).toEqual([false, true, before]);
  expect([second.content, second.structuredContent]).toEqual([first.content, first.structuredContent]);
  expect(await trailOf(first)).toHaveLength(1);
  expect(await trailOf(second)).toEqual([]);
  expect(isHit(await call("tools__read", { a: 1, b: 3 }))).toBe(false);
  expect(isHit(await call("tools__read", { a: 1, b: 2 }, { as: "bob" }))).toBe(false);
});

test.for([
  ["a write", "tools__write", {}],
  ["a failure", "tools__fail", {}],
  ["a held secret", "tools__login", { password: fakeKey() }],
  ["a handover", "passer__pass", {}],
  ["a result over limits.cacheBytes", "tools__read", { pad: 40_000 }],
  ["an agent without the setting", "one__read", {}],
])("%s is not kept", async ([, name, args]) => {
  await call(name, args);
  const before = tools.calls().length;
  expect(isHit(await call(name, args))).toBe(false);
  expect(tools.calls()).toHaveLength(before + 1);
});

test("a hit still says what was stripped", async () => {
  const [first, second] = [await call("tools__leak"), await call("tools__leak")];
  expect(isHit(second)).toBe(true);
  expect(first._meta["waybill/stripped"]).toHaveLength(1);
  expect(second._meta["waybill/stripped"]).toEqual(first._meta["waybill/stripped"]);
});

test("a pool's members share its cache", async () => {
  await call("both__read");
  expect([isHit(await call("both__read")), isHit(await call("both__read"))]).toEqual([true, true]);
});

test("named skills are cached too, but no question, answer or continued context", async () => {
  const client = await a2aClient(running.url, { key: ann });
  const { contextId } = await client.send("hi", { skill: "sage__echo" });
  expect(isHit(await client.send("hi", { skill: "sage__echo" }))).toBe(true);
  expect(isHit(await client.send("hi", { skill: "sage__echo", contextId }))).toBe(false);
  for (const _ of [1, 2]) {
    const asked = await client.send("paint", { skill: "curious__echo" });
    expect(stateOf(asked)).toBe("INPUT_REQUIRED");
    await client.send("red", { taskId: asked.id });
  }
  expect(curious.messages).toHaveLength(4);
});

test("an entry expires, and the least recently used makes room", async () => {
  await call("brief__read");
  await vi.waitUntil(async () => !isHit(await call("brief__read")), PATIENT);
  const hits = [];
  for (const say of "abacab") hits.push(isHit(await call("tools__read", { say, pad: 12_000 })));
  expect(hits).toEqual([false, false, true, false, true, false]);
});
