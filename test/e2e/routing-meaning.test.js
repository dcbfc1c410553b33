import { expect, test } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { a2aClient } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { modelStandIn } from "../support/model-server.js";
import { fakeGitHubToken, fakeKey } from "../support/secrets.js";

/** A stand-in for meaning: one dimension for each topic, and one for none. */
function embed(text) {
  const topics = [/invoice|Rechnung/, /flight|Flug/, /Talks/].map((topic) => Number(topic.test(text)));
  return [...topics, topics.includes(1) ? 0 : 1];
}

async function agent(id, description, execute) {
  return {
    a2a: (await a2aAgent({ execute, card: { description, skills: [{ id, name: id, description, tags: [] }] } })).url,
  };
}

const handsOver = (turn) => {
  turn.artifact([{ data: { "waybill/handoff": { context: { remaining: "Flug" } } } }]);
  turn.status("COMPLETED");
};
const agents = {
  finance: await agent("pay", "Handles invoices and refunds."),
  travel: await agent("book", "Books flights and hotels."),
  general: await agent("chat", "Talks."),
  front: { ...(await agent("greet", "Talks first.", handsOver)), handsOffTo: ["finance", "travel"] },
};
const keys = { all: fakeKey(), few: fakeKey() };
const callers = { all: { key: keys.all, allow: ["*"] }, few: { key: keys.few, allow: ["travel", "general"] } };

async function setUp(routing) {
  const { url } = await gateway({ agents, callers, default: "general", routing });
  const [all, few] = await Promise.all(
    Object.values(keys).map(async (key) => {
      const client = await a2aClient(url, { key });
      return async (...args) => (await client.send(...args)).metadata["waybill/route"];
    }),
  );
  return { all, few };
}

test("embeddings route what shares no word with a card, and a handover too", async () => {
  const server = await modelStandIn([], { embed, key: fakeKey() });
  const { all, few } = await setUp({ embeddings: { ...server.endpoint, timeout: "30s" } });
  const token = fakeGitHubToken();
  expect(await few(`Rechnung ${token}`)).toEqual({ agent: "general", by: "default" });
  expect(JSON.stringify(server.embeddings)).not.toMatch(new RegExp(`invoices|${token}`));
  expect(await all("Rechnung")).toEqual({ agent: "finance", skill: "pay", by: "embeddings", score: 1 });
  expect(await all("Wetter")).toEqual({ agent: "general", by: "default" });
  expect(await all("Hallo", { skill: "front__greet" })).toMatchObject({ agent: "travel", by: "handover" });
  expect(server.embeddings.flatMap(({ input }) => input).filter((text) => text.startsWith("book:"))).toHaveLength(1);
});

test("a model chooses among what the caller may use, or none; a name that it invents leaves it to words", async () => {
  const script = ['```json\n{"skill": "travel__book"}\n```', "None", '{"skill":"finance__pay"}', { status: 500 }];
  const server = await modelStandIn(script);
  const { few } = await setUp({ model: { ...server.endpoint, timeout: "30s" } });
  expect(await few("Flug")).toEqual({ agent: "travel", skill: "book", by: "model" });
  expect(await few("a flight")).toEqual({ agent: "general", by: "default" });
  expect(await few("a flight")).toMatchObject({ agent: "travel", by: "match" });
  expect(await few("a flight")).toMatchObject({ agent: "travel", by: "match" });
  expect(server.chats).toHaveLength(4);
  expect(JSON.stringify(server.chats)).not.toContain("finance");
});

test("with both, the model sees the nearest; with embeddings that hang, the best by words", async () => {
  let hangs = false;
  const offered = (body) => body.response_format.json_schema.schema.properties.skill.enum;
  const server = await modelStandIn((body) => offered(body)[0], {
    embed: (text) => (hangs ? new Promise(() => {}) : embed(text)),
  });
  const model = { ...server.endpoint, timeout: "30s" };
  const { all } = await setUp({ embeddings: { ...server.endpoint, timeout: "1s" }, model, candidates: 1 });
  await expect.poll(() => all("Flug"), { timeout: 20_000 }).toEqual({ agent: "travel", skill: "book", by: "model" });
  expect(offered(server.chats.at(-1))).toEqual(["travel__book", "none"]);
  hangs = true;
  expect(await all("refunds, Flug")).toMatchObject({ agent: "finance", by: "model" });
});
