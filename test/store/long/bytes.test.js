import { expect, test } from "vitest";
import { SqliteDriver } from "../../../adapters/node/store/sqlite.ts";
import { a2aClient, textOf } from "../../support/clients.js";
import { nodeGateway } from "../../support/node-gateway.js";

const CALLS = 600;

async function bytesIn(directory) {
  const database = new SqliteDriver(`${directory}/.waybill/state.db`);
  return database.size().finally(() => database.close());
}

test("a call of 200 bytes stores under 2.3 kB, with its handle, its indexes and its line of the audit log", async () => {
  const gateway = await nodeGateway({ agents: { echo: ({ text }) => text } });
  const [client, before] = [await a2aClient(gateway.url), await bytesIn(gateway.directory)];
  const texts = Array.from({ length: CALLS }, (_, call) => `Call ${call}.`.padEnd(200, " Where is my order?"));
  for (let first = 0; first < CALLS; first += 20) {
    const some = texts.slice(first, first + 20);
    expect((await Promise.all(some.map((text) => client.send(text)))).map(textOf)).toEqual(some);
  }
  await gateway.close();
  const each = ((await bytesIn(gateway.directory)) - before) / CALLS;
  expect(each).toBeGreaterThan(400);
  expect(each).toBeLessThan(2300);
});
