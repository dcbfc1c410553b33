import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { expect, test, vi } from "vitest";
import { nodePlatform } from "../../adapters/node/platform.ts";
import { createGateway } from "../../src/gateway.ts";
import { Watch } from "../../src/tasks/watch.ts";
import { a2aCaller, DIALECTS, puppetAgent } from "../support/a2a-callers.js";
import { later, scratchFolder } from "../support/cleanup.js";
import { listen, standIn } from "../support/http.js";
import { fakeKey } from "../support/secrets.js";

/** A gateway below /in/here of another app, whose server outlives it. */
async function mounted(dialect) {
  const agent = await puppetAgent();
  const directory = scratchFolder();
  const gateway = createGateway({
    egress: { allow: ["127.0.0.1"] },
    platform: nodePlatform({ directory, env: {} }),
    agents: { a: { a2a: agent.url } },
  });
  later(gateway.close);
  const { url } = await listen(getRequestListener(new Hono().route("/in/here", gateway.app).fetch));
  return { agent, directory, gateway, caller: await a2aCaller(`${url}/in/here`, dialect) };
}

test.each(DIALECTS)("%s: a stream that the gateway must end says why", async (dialect) => {
  const { agent, gateway, caller } = await mounted(dialect);
  const read = async () => {
    for await (const _ of caller.stream("go"));
  };
  const refused = expect(read()).rejects.toThrow(/shutting down/);
  await agent.next();
  await gateway.close();
  await refused;
});

test("a blocking caller that leaves lets go of its watch", async () => {
  const { agent, caller } = await mounted(DIALECTS[0]);
  const close = vi.spyOn(Watch.prototype, "close");
  later(() => close.mockRestore());
  const leaving = new AbortController();
  const blocked = caller.send("go", {}, leaving.signal);
  await agent.next();
  expect(close).not.toHaveBeenCalled();
  leaving.abort();
  await expect(blocked).rejects.toThrow();
  await expect.poll(() => close.mock.calls, { timeout: 20_000 }).not.toEqual([]);
});

test("a push config is not readable in the store", async () => {
  const { directory, gateway, caller } = await mounted(DIALECTS[0]);
  const [path, token, credentials] = [fakeKey(), fakeKey(), fakeKey()];
  const url = `${(await standIn(() => ({}))).url}/${path}`;
  const taskPushNotificationConfig = { url, token, authentication: { scheme: "Bearer", credentials } };
  const { id } = await caller.send("go", { configuration: { returnImmediately: true, taskPushNotificationConfig } });
  await gateway.close();
  const folder = join(directory, ".waybill");
  const stored = readdirSync(folder)
    .map((file) => readFileSync(join(folder, file), "latin1"))
    .join();
  expect(stored).toContain(id);
  for (const secret of [path, token, credentials]) expect(stored).not.toContain(secret);
});
