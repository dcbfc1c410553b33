import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { test } from "vitest";
import { nodePlatform } from "../../../adapters/node/index.ts";
import { createGateway } from "../../../src/index.ts";
import buildWorker from "../../support/build-worker.js";
import { later, scratchFolder } from "../../support/cleanup.js";
import { ROOT } from "../../support/command.js";
import { listen } from "../../support/http.js";
import { startWorker } from "../../support/worker-runtime.js";
import { browser } from "../support/browser.js";
import { startCluster } from "../support/cluster.js";
import { workADay } from "./jobs.js";
import { office } from "./office.js";

const open = await browser();

async function underBasePath(settings) {
  const directory = scratchFolder();
  const start = async () => {
    const gateway = createGateway({ platform: nodePlatform({ directory, env: {} }), ...settings });
    later(gateway.close);
    await gateway.ready;
    return { gateway, serve: getRequestListener(new Hono().route("/in/here", gateway.app).fetch) };
  };
  let running = await start();
  const { url } = await listen((...exchange) => running.serve(...exchange));
  const restart = async () => {
    await running.gateway.close();
    running = await start();
  };
  return { url: `${url}/in/here`, restart };
}

async function onTwoNodes(settings) {
  const { url, nodes, add } = await startCluster(settings, { isHidden: true });
  const restart = async () => {
    for (const node of [...nodes]) {
      await add();
      node.isOut = true;
      await node.close();
    }
  };
  return { url, restart };
}

async function onWorkers(config) {
  let bundle;
  later(await buildWorker({ config: { root: ROOT }, provide: (_, built) => (bundle = built) }));
  return startWorker({ bundle, config });
}

test.for([
  ["on SQLite, under a base path", underBasePath],
  ["on two PostgreSQL nodes", onTwoNodes],
  ["on Workers", onWorkers],
])("two operators do a day's work, with a restart in the middle, %s", { timeout: 150_000 }, async ([, start]) => {
  const scene = await office();
  await workADay({ open, scene, ...(await start(scene.settings)) });
});
