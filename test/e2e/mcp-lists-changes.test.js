import { describe, expect, test, vi } from "vitest";
import { ERAS, mcpClient } from "../support/clients.js";
import { gateway, platform } from "../support/gateway.js";
import { mcpLibrary } from "../support/mcp-library.js";
import { bareSession, EVERY_LIST, listener } from "../support/mcp-listeners.js";
import { fakeKey } from "../support/secrets.js";

const eventually = (check) => vi.waitFor(check, { timeout: 20_000 });

/** Repeats a change until it is heard: neither a legacy client nor the gateway tells when its stream is open. */
function untilHeard(change, { heard }, line) {
  return eventually(async () => {
    await change();
    expect(heard).toContain(line);
  });
}

describe.each(ERAS)("a %s client", (era) => {
  test.each(ERAS)("hears of the lists and resources of a %s server", async (serverEra) => {
    const a = await mcpLibrary("a", { era: serverEra, uris: ["doc://1", "doc://2"] });
    const { url } = await gateway({ agents: { a: { mcp: a.url } } });
    const ear = await listener(`${url}/agents/a/mcp`, { era, uris: ["doc://1"] });

    for (const list of ["prompts", "resources"]) await untilHeard(() => a.announce(list), ear, list);
    await untilHeard(
      () => Promise.all(["doc://2", "doc://1"].map((uri) => a.announce("resources", uri))),
      ear,
      "doc://1",
    );
    expect(ear.heard).not.toContain("doc://2");
    a.tools.push("two");
    await untilHeard(() => a.announce("tools"), ear, "tools");
    expect((await ear.client.listTools()).tools.map(({ name }) => name)).toEqual(["one", "two"]);
  });

  test("hears of a resource, and of its parts, under the alias that it subscribed to", async () => {
    const [a, b] = await Promise.all(["a", "b"].map((name) => mcpLibrary(name, { uris: ["doc://same"] })));
    const { url } = await gateway({ agents: { a: { mcp: a.url }, b: { mcp: b.url } } });
    const ear = await listener(`${url}/mcp`, { era, uris: ["waybill://b/doc://same"] });

    for (const uri of ["doc://same", "doc://same/part"]) {
      await untilHeard(
        () => Promise.all([a, b].map((one) => one.announce("resources", uri))),
        ear,
        `waybill://b/${uri}`,
      );
    }
    expect(ear.heard).not.toContain("doc://same");
    expect(a.asked("resources/subscribe")).toEqual([]);
  });

  test("hears nothing from beyond its grants", async () => {
    const [a, b] = await Promise.all(["a", "b"].map((name) => mcpLibrary(name)));
    const callers = { all: { key: fakeKey(), allow: ["*"] }, some: { key: fakeKey(), allow: ["a/one", "b"] } };
    const { url } = await gateway({ agents: { a: { mcp: a.url }, b: { mcp: b.url } }, callers });
    const all = await listener(`${url}/mcp`, { era, key: callers.all.key });
    const some = await listener(`${url}/mcp`, { era, key: callers.some.key });
    for (const ear of [all, some]) await untilHeard(() => b.announce("prompts"), ear, "prompts");

    a.tools.push("two");
    await untilHeard(() => a.announce("tools"), all, "tools");
    await untilHeard(() => a.announce("resources"), all, "resources");
    some.heard.length = 0;
    await untilHeard(() => b.announce("prompts"), some, "prompts");
    expect(new Set(some.heard)).toEqual(new Set(["prompts"]));
  });
});

test("a caller's clients share one subscription at the agent, which ends with the last", async () => {
  const a = await mcpLibrary("a", { uris: ["doc://1"] });
  const { url } = await gateway({ agents: { a: { mcp: a.url } } });
  const [first, last] = await Promise.all(ERAS.map((era) => listener(`${url}/mcp`, { era, uris: ["doc://1"] })));
  await last.stop();
  await untilHeard(() => a.announce("resources", "doc://1"), first, "doc://1");
  expect([a.asked("resources/subscribe"), a.asked("resources/unsubscribe")]).toEqual([["doc://1"], []]);
  await first.stop();
  await eventually(() => expect(a.asked("resources/unsubscribe")).toEqual(["doc://1"]));
});

test.each(ERAS)("at a %s server, one caller's subscription outlasts another's", async (era) => {
  const a = await mcpLibrary("a", { era, uris: ["doc://1"] });
  const callers = { one: { key: fakeKey(), allow: ["*"] }, two: { key: fakeKey(), allow: ["*"] } };
  const { url } = await gateway({ agents: { a: { mcp: a.url } }, callers });
  const listening = Object.values(callers).map(({ key }) =>
    listener(`${url}/mcp`, { key, era: "legacy", uris: ["doc://1"] }),
  );
  const [leaving, staying] = await Promise.all(listening);
  await leaving.stop();
  await untilHeard(() => a.announce("resources", "doc://1"), staying, "doc://1");
  expect(leaving.heard).toEqual([]);
});

test("the acknowledgment leaves out a resource that nobody has", async () => {
  const [a, b] = await Promise.all(["a", "b"].map((name) => mcpLibrary(name, { uris: [`doc://${name}`] })));
  const { url } = await gateway({ agents: { a: { mcp: a.url }, b: { mcp: b.url } } });
  const { subscription } = await listener(`${url}/mcp`, { uris: ["doc://none", "doc://b"] });
  expect(subscription.honoredFilter).toEqual({ ...EVERY_LIST, resourceSubscriptions: ["doc://b"] });
});

test("limits.subscriptions bounds each caller alone, and ending a session makes room", async () => {
  const a = await mcpLibrary("a");
  const callers = { one: { key: fakeKey(), allow: ["*"] }, two: { key: fakeKey(), allow: ["*"] } };
  const { url } = await gateway({ agents: { a: { mcp: a.url } }, callers, limits: { subscriptions: 2 } });
  const keys = [callers.one.key, callers.one.key, callers.two.key];
  const [first, second, other] = await Promise.all(keys.map((key) => bareSession(`${url}/mcp`, key)));

  const stream = await first.send("GET");
  expect((await first.subscribe("doc://1")).result).toEqual({});
  expect((await first.subscribe("doc://2")).error.message).toContain("limits.subscriptions");
  expect((await second.send("GET")).status).toBe(429);
  expect((await other.subscribe("doc://2")).result).toEqual({});
  const greedy = listener(`${url}/mcp`, { key: callers.two.key, uris: ["doc://1", "doc://2", "doc://3"] });
  await expect(greedy).rejects.toThrow("limits.subscriptions");
  await first.send("DELETE");
  await stream.text();
  expect((await second.subscribe("doc://2")).result).toEqual({});
});

if (platform.closesGracefully)
  test("a shutdown ends the streams", async () => {
    const { url, close } = await gateway({ agents: { a: { mcp: (await mcpLibrary("a")).url } } });
    const { subscription } = await listener(`${url}/mcp`);
    const stream = await (await bareSession(`${url}/mcp`)).send("GET");
    await close();
    expect(await subscription.closed).toBe("graceful");
    expect(await stream.text()).toBe("");
  });

test.each(ERAS)("a %s server that never stops announcing changes is still listed anew", async (era) => {
  const server = await mcpLibrary("busy", { era });
  const { url } = await gateway({ agents: { busy: { mcp: server.url } } });
  const client = await mcpClient(`${url}/agents/busy/mcp`);
  const announcing = setInterval(() => server.announce("tools").catch(() => {}), 2);
  try {
    server.tools.push("two");
    await eventually(async () => expect((await client.listTools()).tools).toHaveLength(2));
  } finally {
    clearInterval(announcing);
  }
});
