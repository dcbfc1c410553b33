import { expect, test } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { a2aClient, ERAS, mcpClient } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { worker } from "../support/worker.js";

const routeOf = (task) => task.metadata["waybill/route"];

async function agent(id, description) {
  const { url } = await a2aAgent({ card: { description, skills: [{ id, name: id, description, tags: [] }] } });
  return { a2a: url };
}

async function setUp(settings, more) {
  const agents = {
    finance: await agent("pay", "Handles invoices, refunds and payments."),
    travel: await agent("book", "Books flights and hotels."),
    general: await agent("chat", "Talks."),
  };
  return gateway({ agents: { ...agents, ...more }, ...settings });
}

test("a named skill comes before rules, rules before the cards, and the cards before the default", async () => {
  const routes = [
    { keywords: ["urgent"], to: "general" },
    { pattern: "INV-\\d+", to: "finance/pay" },
    { when: "data.amount > 100 && metadata.team == 'sales'", to: "finance" },
  ];
  const client = await a2aClient((await setUp({ routes, default: "general" })).url);
  const route = async (...args) => routeOf(await client.send(...args));
  expect(await route("urgent", { skill: "travel__book" })).toEqual({ agent: "travel", skill: "book", by: "skill" });
  expect(await route("URGENT: flight INV-1")).toEqual({ agent: "general", by: "rule", rule: 0 });
  expect(await route("flight INV-1")).toEqual({ agent: "finance", skill: "pay", by: "rule", rule: 1 });
  expect(await route([{ data: { amount: 500 } }], { metadata: { team: "sales" } })).toMatchObject({ rule: 2 });
  expect(await route("a flight to Rome")).toMatchObject({ agent: "travel", by: "match", score: expect.any(Number) });
  expect(await route("why is the sky blue")).toEqual({ agent: "general", by: "default" });
  expect(await route([{ data: { flight: "hotel" } }])).toEqual({ agent: "general", by: "default" });
});

test("only what the caller may use is routed to or named, and a pool comes before its member", async () => {
  const [all, few] = [crypto.randomUUID(), crypto.randomUUID()];
  const callers = { all: { key: all, allow: ["*"] }, few: { key: few, allow: ["travel"] } };
  const routes = [{ keywords: "refund", to: "finance" }];
  const { url } = await setUp({ callers, routes }, { trips: { pool: ["travel"] } });
  expect(routeOf(await (await a2aClient(url, { key: all })).send("a flight")).agent).toBe("trips");
  const client = await a2aClient(url, { key: few });
  expect(routeOf(await client.send("refund my flight")).agent).toBe("travel");
  const { message } = await client.send("a refund").catch((error) => error);
  expect(message).toContain("travel__book");
  expect(message).not.toMatch(/finance|trips/);
});

test.each(ERAS)("waybill__route sends a %s client's message, and is listed where there is a choice", async (era) => {
  const { url } = await setUp();
  const lists = async (client) => (await client.listTools()).tools.some(({ name }) => name === "waybill__route");
  const client = await mcpClient(`${url}/mcp`, { era });
  expect([await lists(client), await lists(await mcpClient(`${url}/agents/travel/mcp`, { era }))]).toEqual([
    true,
    false,
  ]);
  const call = (message) => client.callTool({ name: "waybill__route", arguments: { message } });
  expect(await call("a hotel")).toMatchObject({
    content: [{ text: "a hotel" }],
    _meta: { "waybill/route": { agent: "travel", by: "match" } },
  });
  expect(await call("why?")).toMatchObject({ isError: true, _meta: { "waybill/error": { code: "NO_ROUTE" } } });
});

test.each([undefined, "main__echo"])("onFailure applies to an agent that never answered (skill %s)", async (skill) => {
  const [main, spare] = [await worker(), await worker()];
  await main.close();
  const onFailure = { then: { reroute: "spare" } };
  const { url } = await gateway({
    agents: { main: { a2a: main.url, onFailure }, spare: { a2a: spare.url } },
    default: "main",
  });
  const task = await (await a2aClient(url)).send("go", { skill });
  expect([task.status.state, spare.seen]).toEqual(["TASK_STATE_COMPLETED", ["go"]]);
});
