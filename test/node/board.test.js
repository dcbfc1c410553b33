import { once } from "node:events";
import { request } from "node:http";
import { serve } from "@hono/node-server";
import { Hono } from "hono";
import { expect, test } from "vitest";
import { nodePlatform } from "../../adapters/node/platform.ts";
import { createGateway } from "../../src/gateway.ts";
import { a2aAgent } from "../support/a2a-agent.js";
import { boardOf, refusalOf } from "../support/board.js";
import { later } from "../support/cleanup.js";
import { bearer } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { fakeKey } from "../support/secrets.js";
import { eventually } from "../support/tool-tasks.js";

const key = fakeKey();
const agents = { agent: { a2a: (await a2aAgent()).url } };
const settingsFor = (read) => ({ agents, callers: { ada: { key, board: { read, write: ["a", "b"] } } } });

test("mounted in an app, a watch follows a reload of its caller's rights", async () => {
  const store = "sqlite::memory:";
  const mounted = createGateway({ platform: nodePlatform({ env: {} }), store, ...settingsFor(["a"]) });
  later(() => mounted.close());
  const server = serve({ fetch: new Hono().route("/my/board", mounted.app).fetch, hostname: "127.0.0.1", port: 0 });
  later(() => server.close());
  await once(server, "listening");
  const board = boardOf(`http://127.0.0.1:${server.address().port}/my/board`, key);

  const watch = await board.watch("");
  for (const name of ["b/1", "a/1"]) await board.put(name, 1);
  expect(await watch.take(1)).toMatchObject([{ key: "a/1" }]);
  await mounted.reload({ store, ...settingsFor(["b"]) });
  for (const name of ["a/2", "b/2"]) await board.put(name, 1);
  expect(await watch.take(1)).toMatchObject([{ key: "b/2" }]);
});

test("a caller's watches are bounded, and an open one does not hold up closing", async () => {
  const running = await gateway({ ...settingsFor(["a"]), limits: { boardWatches: 1 } });
  const board = boardOf(running.url, key);
  const watch = await board.watch("");
  expect(await refusalOf(board.get("?watch"))).toEqual([429, "LIMIT_REACHED"]);
  watch.close();
  await eventually(async () => expect((await board.watch("")).ready.event).toBe("ready"));
  await running.close();
  expect(running.logs.filter(({ level }) => level === "error")).toEqual([]);
});

test("dots that a client leaves in its path lead out of no prefix", async () => {
  const { url } = await gateway(settingsFor(["a"]));
  for (const path of ["/board/a/../c", "/board/a/%2E%2e/c", "/board/a\\..\\c"]) {
    const headers = { ...bearer(key), "content-type": "text/plain" };
    const [response] = await once(request(url, { method: "PUT", path, headers }).end("x"), "response");
    // The server resolves some spellings itself, and passes the others on.
    expect([400, 403], path).toContain(response.resume().statusCode);
  }
});
