import { once } from "node:events";
import { connect, createServer } from "node:net";
import { vi } from "vitest";
import { later, scratchFolder } from "./cleanup.js";
import { pagesOf } from "./pages.js";
import { fakeKey } from "./secrets.js";
import { startWorker } from "./worker-runtime.js";

/**
 * A stand-in for Node's local caller, which a Worker does not have. Settings that name no callers get `anonymous`,
 * so that cards ask for no login, and one admin, whose key this module puts on every request.
 */
const AS_LOCAL_CALLER = `
  import waybill from "./index.js";
  export * from "./index.js";
  export default {
    fetch(request, env, context) {
      const headers = new Headers(request.headers);
      headers.set("authorization", "Bearer " + env.LOCAL_KEY);
      return waybill.fetch(new Request(request, { headers }), env, context);
    },
  };`;

/** What `nodeGateway` gives, on the built bundle under workerd. */
export async function workerGateway(settings, { directory = scratchFolder(), env } = {}) {
  const LOCAL_KEY = fakeKey();
  const optionsFor = ({ listen, ...config }) => {
    const isLocal = !config.callers && !config.oauth && !config.anonymous;
    const local = isLocal && { anonymous: true, callers: { local: { key: LOCAL_KEY, admin: true, allow: ["*"] } } };
    return {
      // The settings are values, in which nothing is a variable.
      config: JSON.stringify({ ...config, ...local }).replaceAll("${", () => "$${"),
      vars: { ...env, LOCAL_KEY },
      script: isLocal ? AS_LOCAL_CALLER : undefined,
    };
  };
  const worker = await startWorker({ ...optionsFor(settings), persist: directory });
  const { url, close } = await front(worker.url, Number(settings.listen?.split(":").at(-1) ?? 0));
  const get = pagesOf(url);
  let agents = await ready(get, settings);
  return {
    url,
    directory,
    logs: worker.logs,
    get agents() {
      return agents;
    },
    async close() {
      close();
      await worker.close();
    },
    async restart(changed = settings) {
      await worker.restart(optionsFor(changed));
      agents = await ready(get, changed);
    },
    get,
  };
}

/**
 * A stand-in for Cloudflare's network, which tells the runtime at once when a client goes. On its own, workerd
 * hears of a reset, but of a plain close only when it next writes. Bytes pass as they are.
 */
async function front(url, port) {
  const server = createServer({ noDelay: true }, (client) => {
    const runtime = connect({ host: "127.0.0.1", port: new URL(url).port, noDelay: true });
    client.pipe(runtime, { end: false }).pipe(client);
    client.on("error", () => {});
    client.on("close", async () => {
      if (runtime.readableEnded || runtime.destroyed) return void runtime.destroy();
      // Workerd may miss a reset that comes in the same turn as its own write, so it is made to take another first.
      await pagesOf(url)("/healthz").catch(() => {});
      if (!runtime.destroyed) runtime.resetAndDestroy();
    });
    runtime.on("error", () => client.end());
  }).listen(port, "127.0.0.1");
  await once(server, "listening");
  const close = () => void server.close();
  later(close);
  return { url: `http://127.0.0.1:${server.address().port}`, close };
}

/** A shard starts at its first request, so each caller, and one without a key, asks until its own has tried every agent. */
async function ready(get, { callers = {} }) {
  const keys = Object.values(callers).flatMap(({ key }) => key);
  for (const key of [undefined, ...keys]) {
    const hasStarted = async () => {
      const { status, detail } = await get("/readyz", key);
      if (detail) throw new Error(detail);
      return status === "ready";
    };
    await vi.waitUntil(hasStarted, { timeout: 25_000, interval: 10 });
  }
  const admin = Object.values(callers).find(({ admin }) => admin);
  return (await get("/admin/agents", [admin?.key].flat()[0])).agents;
}
