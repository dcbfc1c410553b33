import { expect, test } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { a2aClient } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { fakeKey } from "../support/secrets.js";
import { metricsOf } from "../support/telemetry.js";

test("counters are summed over the shards, and outlive them", async () => {
  const keys = { alice: fakeKey(), bob: fakeKey(), ops: fakeKey() };
  const callers = Object.fromEntries(
    Object.entries(keys).map(([name, key]) => [name, { key, allow: "*", admin: true }]),
  );
  const running = await gateway({ agents: { echo: { a2a: (await a2aAgent()).url } }, callers });
  for (const key of [keys.alice, keys.bob]) await (await a2aClient(running.url, { key })).send("hello");
  const completed = async () => (await metricsOf(running.url, keys.ops))['tasks_total{agent="echo",state="completed"}'];
  expect(await completed()).toBe(2);
  await running.restart();
  expect(await completed()).toBe(2);
});
