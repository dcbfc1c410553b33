import { vi } from "vitest";
import { scratchFolder } from "./cleanup.js";
import { pagesOf } from "./pages.js";
import { fakeKey } from "./secrets.js";
import { startWorker } from "./worker-runtime.js";

/**
 * A stand-in for Node's local caller, which a Worker does not have. Settings that name no callers get `anonymous`,
 * so that cards ask for no login, and one admin, whose key this module puts on each request that has none.
 */
const AS_LOCAL_CALLER = `
  import waybill from "./index.js";
  export * from "./index.js";
  export default {
    fetch(request, env, context) {
      const headers = new Headers(request.headers);
      if (!headers.has("authorization")) headers.set("authorization", "Bearer " + env.LOCAL_KEY);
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
  const port = Number(settings.listen?.split(":").at(-1) ?? 0);
  const { url, logs, close, restart } = await startWorker({ ...optionsFor(settings), port, persist: directory });
  const get = pagesOf(url);
  let agents = await ready(get, settings);
  return {
    url,
    directory,
    logs,
    get agents() {
      return agents;
    },
    close,
    async restart(changed = settings) {
      await restart(optionsFor(changed));
      agents = await ready(get, changed);
    },
    get,
  };
}

/** A shard starts at its first request, so each caller asks until its own has tried every agent. */
async function ready(get, { callers = {} }) {
  const keys = Object.values(callers).flatMap(({ key }) => key);
  for (const key of keys.length > 0 ? keys : [undefined]) {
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
