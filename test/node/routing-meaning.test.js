import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { SemanticRouter } from "../../src/agents/routing/semantic-router.ts";
import { a2aAgent } from "../support/a2a-agent.js";
import { a2aClient } from "../support/clients.js";
import { waybill } from "../support/command.js";
import { gateway } from "../support/gateway.js";
import { modelStandIn } from "../support/model-server.js";

afterEach(() => vi.useRealTimers());

const agentsOf = (descriptions) =>
  Object.fromEntries(descriptions.map((description, index) => [`a${index}`, { description, run: () => "done" }]));

test("card vectors are batched, outlive a restart, and follow a card's text and a model's size", async () => {
  let padding = [];
  const embed = (text) => [...(/flights|Flug/.test(text) ? [1, 0] : [0, 1]), ...padding];
  const server = await modelStandIn([], { embed });
  const routing = { embeddings: { ...server.endpoint, timeout: "30s" } };
  const others = Array(39).fill("Talks.");
  const served = await gateway({ agents: agentsOf(["Books flights.", ...others]), routing });
  const ask = async () => {
    const { agent, by } = (await (await a2aClient(served.url)).send("Flug")).metadata["waybill/route"];
    return [agent, by, server.embeddings.splice(0).map(({ input }) => input.length)];
  };
  expect(await ask()).toEqual(["a0", "embeddings", [1, 32, 8]]);
  await served.restart({ agents: agentsOf(["Talks.", "Books flights.", ...others.slice(1)]), routing });
  expect(await ask()).toEqual(["a1", "embeddings", [1, 2]]);
  padding = [0];
  expect(await ask()).toEqual(["a1", "embeddings", [1, 32, 8]]);
});

test("waybill route ranks by the stored vectors", async () => {
  const server = await modelStandIn([], { embed: (text) => (/flights|Flug/.test(text) ? [1, 0] : [0, 1]) });
  const travel = await a2aAgent({ card: { description: "Books flights.", skills: [] } });
  const settings = {
    agents: { travel: { a2a: travel.url }, echo: { a2a: (await a2aAgent()).url } },
    routing: { embeddings: { ...server.endpoint, timeout: "30s" } },
  };
  const { url, directory: cwd } = await gateway(settings);
  await (await a2aClient(url)).send("Flug");
  writeFileSync(join(cwd, "waybill.json"), JSON.stringify(settings));
  const { stdout } = await waybill(["route", "Flug"], { cwd }).exit;
  expect(stdout).toMatch(/^To travel\/ask, by embeddings \(1\).\n +1.000 +travel\/ask\n.*too weak/);
  expect(server.embeddings.map(({ input }) => input.length)).toEqual([1, 2, 1]);
});

test("a failing endpoint is told of, and words decide", async () => {
  const server = await modelStandIn([], { embed: () => ({ status: 503 }) });
  const routing = { embeddings: { ...server.endpoint, timeout: "30s" } };
  const { url, logs } = await gateway({ agents: agentsOf(["Books flights.", "Talks."]), routing });
  const task = await (await a2aClient(url)).send("flights");
  expect(task.metadata["waybill/route"]).toMatchObject({ agent: "a0", by: "match" });
  expect(logs).toContainEqual({ level: "warn", message: expect.stringMatching(/routing.embeddings failed.*503/) });
});

test("after a failure nothing waits on the endpoint, until one message tries it again", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  const told = vi.fn();
  const offer = { qualifiedName: "a__b", agent: "a", skill: { name: "b", description: "", tags: [] } };
  // A stand-in for the models, whose next answers the test chooses.
  const models = {};
  const settings = () => ({ config: { routing: { model: [{}] } } });
  const router = new SemanticRouter({ settings, models, log: told });
  const [fails, works] = [() => Promise.reject(new Error("down")), async () => ({ text: "a__b", ending: "stop" })];
  const attempt = (chat) => Object.assign(models, { chat }) && router.choose([offer], "text", new Map());
  const twice = (chat) => Promise.all([attempt(chat), attempt(chat)]);
  await twice(fails);
  expect([told.mock.calls.length, await attempt(works)]).toEqual([1, undefined]);
  vi.advanceTimersByTime(5000);
  expect(await twice(works)).toEqual([{ offer }, undefined]);
  expect(await twice(works)).toEqual([{ offer }, { offer }]);
});
