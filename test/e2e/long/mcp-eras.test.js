import { setTimeout } from "node:timers/promises";
import { ResourceUpdatedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import { describe, expect, test } from "vitest";
import { ERAS, mcpClient, textOf } from "../../support/clients.js";
import { gateway, platform } from "../../support/gateway.js";
import { standIn } from "../../support/http.js";
import { legacyWire, messagesOf, modernWire } from "../../support/mcp-wire.js";
import { callersNamed, eventually, stateOf, toolCaller } from "../../support/tool-tasks.js";
import { twoFacedServer } from "../../support/two-faced.js";

const said = async (client, name, args) => (await client.callTool({ name, arguments: args })).content[0].text;

async function inFront(options, { agent, ...settings } = {}) {
  const server = await twoFacedServer(options);
  const waybill = await gateway({ agents: { tools: { mcp: server.url, ...agent } }, ...settings });
  return { server, waybill, url: `${waybill.url}/agents/tools/mcp` };
}

describe("a server of both eras", () => {
  test("serves each client in its own era, and sees no initialize until a legacy one comes", async () => {
    const { server, url } = await inFront();
    for (const era of ERAS) {
      expect(server.count("initialize")).toBe(0);
      const [direct, through] = await Promise.all([server.url, url].map((to) => mcpClient(to, { era })));
      expect((await through.listTools()).tools).toEqual(expect.arrayContaining((await direct.listTools()).tools));
      expect((await through.listPrompts()).prompts).toEqual([{ name: era }]);
      expect(await said(through, "era")).toBe(era);
      expect(await said(through, "shaped", { [era]: "x" })).toBe(`{"${era}":"x"}`);
      expect(await said(through, "only-modern")).toBe("modern");
    }
    expect(await said(await mcpClient(url), "only-legacy")).toBe("legacy");
  });

  test("completes and subscribes for a legacy client at /mcp, in a session of that caller's own", async () => {
    const callers = callersNamed("ann", "bob");
    const { server, waybill } = await inFront({}, { callers });
    const connect = (name) => mcpClient(`${waybill.url}/mcp`, { era: "legacy", key: callers[name].key });
    const [ann, bob] = [await connect("ann"), await connect("bob")];
    const before = server.sessions.size;
    await Promise.all([said(ann, "tools__era"), said(bob, "tools__era")]);
    expect(server.sessions.size).toBe(before + 2);

    const ref = { type: "ref/prompt", name: "tools__legacy" };
    expect((await ann.complete({ ref, argument: { name: "a", value: "" } })).completion.values).toEqual(["legacy"]);
    const heard = new Set();
    ann.setNotificationHandler(ResourceUpdatedNotificationSchema, ({ params }) => void heard.add(params.uri));
    await ann.subscribeResource({ uri: "doc://1" });
    await eventually(async () => {
      await server.state.subscribed.update();
      expect([...heard]).toEqual(["doc://1"]);
    });
    await ann.unsubscribeResource({ uri: "doc://1" });
    await eventually(() => expect(server.state.subscribed).toBeUndefined());
  });

  test("asks an A2A caller in a session, and a team's step too, whatever the era of the team's caller", async () => {
    const server = await twoFacedServer();
    const waybill = await gateway({ agents: { tools: { mcp: server.url }, team: { pipeline: ["tools/era"] } } });
    const team = await mcpClient(`${waybill.url}/agents/team/mcp`);
    const [{ name }] = (await team.listTools()).tools;
    expect(await said(team, name, { message: "Go." })).toBe("legacy");
    const caller = toolCaller(waybill);
    expect(textOf(await caller.answer(await caller.call("paint"), "red"))).toBe("red");
  });

  test("gets each answer after a restart on the face that asked, and is not seen to drift", async () => {
    const { waybill, url } = await inFront();
    const caller = toolCaller(waybill);
    const visit = await caller.call("visit");
    expect(stateOf(visit)).toBe("auth_required");
    const modern = modernWire(url, { capabilities: { elicitation: {} } });
    const { requestState } = (await modern.request("tools/call", { name: "ask" })).result;
    await (await mcpClient(url, { era: "legacy" })).close();
    const drift = async () => await (await fetch(`${waybill.url}/admin/drift`)).json();
    await expect.poll(async () => JSON.stringify(await drift()), { timeout: 10_000 }).toContain("only-legacy");
    const before = await drift();

    await waybill.restart();
    expect(textOf(await caller.answer(visit, "done"))).toBe("legacy");
    const inputResponses = { it: { action: "accept", content: { colour: "red" } } };
    const { result } = await modern.request("tools/call", { name: "ask", requestState, inputResponses });
    expect(result.content[0].text).toBe("modern");
    expect(await drift()).toEqual(before);
  });

  test("has both faces accepted when it is first pinned", async () => {
    const { url } = await inFront({}, { agent: { pin: true } });
    expect(await said(await mcpClient(url, { era: "legacy" }), "only-legacy")).toBe("legacy");
  });

  test("is refused sampling without relay, in words that name the setting", async () => {
    const { url } = await inFront();
    const { post } = await legacyWire(url, { capabilities: { sampling: {} } });
    const { value } = await messagesOf(await post({ id: 1, method: "tools/call", params: { name: "sample" } })).next();
    expect(JSON.stringify(value)).toMatch(/relay/);
  });
});

test.each(["stateless", "reject"])(
  "a server whose legacy era is %s is bridged, and asked only once",
  async (legacy) => {
    const { server, waybill, url } = await inFront({ legacy });
    const client = await mcpClient(url, { era: "legacy" });
    const asked = server.count("initialize");
    if (platform.discoversOnce) expect(asked).toBe(1);
    expect(await said(client, "era")).toBe("modern");
    const caller = toolCaller(waybill);
    expect(textOf(await caller.answer(await caller.call("ask"), "red"))).toBe("modern");
    if (legacy === "stateless") expect(await said(client, "only-legacy")).toBe("legacy");
    expect(server.count("initialize")).toBe(asked);
  },
);

test("a server comes up whatever it does with server/discover", async () => {
  const never = new Promise(() => {});
  const stream = { headers: { "content-type": "text/event-stream" } };
  const ways = {
    hangs: () => never,
    streams: () => new Response(new ReadableStream({ start: (to) => to.enqueue(Buffer.from(": wait\n\n")) }), stream),
    accepts: () => new Response(null, { status: 202 }),
    babbles: () => new Response("<html>"),
    crashes: () => new Response(null, { status: 502 }),
    drops: (outgoing) => outgoing.destroy() && never,
    // This one is modern, and refuses initialize while it is still silent.
    dawdles: (_, { count }) => (count("tools/list") === 0 && count("initialize") === 0 ? setTimeout(2300) : undefined),
  };
  const agents = {};
  for (const [name, way] of Object.entries(ways)) {
    const intercept = ({ method }, outgoing) => (method === "server/discover" ? way(outgoing, server) : undefined);
    const server = await twoFacedServer({ legacy: name === "dawdles" ? "reject" : "sessions", intercept });
    agents[name] = { mcp: server.url };
  }
  const client = await mcpClient(`${(await gateway({ agents })).url}/mcp`);
  const eras = await Promise.all(Object.keys(ways).map((name) => said(client, `${name}__era`)));
  expect(eras).toEqual([...Array(6).fill("legacy"), "modern"]);
});

test("changes that a server sends as JSON Lines reach a listening client", async () => {
  const streams = [];
  const line = (stream, method) => stream.write(`${JSON.stringify({ jsonrpc: "2.0", method, params: {} })}\n`);
  const server = await standIn(({ body: { id, method } }, response) => {
    const result = { supportedVersions: ["2026-07-28"], capabilities: { prompts: { listChanged: true } } };
    if (method !== "subscriptions/listen") return { jsonrpc: "2.0", id, result };
    streams.push(response.writeHead(200, { "content-type": "application/json" }));
    line(response, "notifications/subscriptions/acknowledged");
  });
  const waybill = await gateway({ agents: { tools: { mcp: server.url } } });
  const notifications = { promptsListChanged: true };
  const messages = messagesOf(await modernWire(`${waybill.url}/mcp`).post("subscriptions/listen", { notifications }));
  await messages.next();
  await eventually(() => expect(streams).not.toEqual([]));
  for (const stream of streams) line(stream, "notifications/prompts/list_changed");
  expect((await messages.next()).value.method).toBe("notifications/prompts/list_changed");
  await messages.return();
});
