import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { Miniflare } from "miniflare";
import { inject } from "vitest";
import { generateKeys } from "../../src/auth/keys/keyring.ts";
import { later, scratchFolder } from "./cleanup.js";
import { closedPort } from "./http.js";

/**
 * The built bundle under workerd, until the test ends.
 *
 * - `config` is WAYBILL_CONFIG, as settings or as text.
 * - `vars` are further variables. The keys are fresh unless given, and `undefined` leaves one out.
 * - `services` maps a binding to the source of a Worker, or to a function from a request to a response.
 * - `persist` is the folder of the objects' databases.
 * - `bundle` is what `buildWorker` provides, in a project that has not run it.
 * - `script` is a main module to run instead. It can import the bundle as "./index.js".
 * - `isInspected` opens the inspector.
 *
 * `logs` has what workerd prints. `restart` kills it, and starts it on the same port and folder with any options changed.
 */
export async function startWorker({ persist = scratchFolder(), port, isInspected, ...options } = {}) {
  const logs = [];
  const keys = await generateKeys();
  // A restart opens both ports again. Meanwhile any connection could take one that the system had chosen.
  port ??= (await closedPort()).port;
  const { port: entryPort } = await closedPort();
  const optionsWith = (changed) => ({
    cf: false,
    port: entryPort,
    inspectorPort: isInspected ? 0 : undefined,
    durableObjectsPersist: persist,
    handleRuntimeStdio(...outputs) {
      for (const input of outputs) createInterface({ input }).on("line", (line) => logs.push(entryOf(line)));
    },
    workers: workersOf({ ...options, ...changed, keys, port }),
  });
  const miniflare = new Miniflare(optionsWith());
  let closed;
  const close = () => (closed ??= miniflare.dispose());
  later(close);
  const address = await miniflare.unsafeGetDirectURL();
  return {
    url: address.origin,
    logs,
    miniflare,
    close,
    restart: (changed) => miniflare.setOptions(optionsWith(changed)),
  };
}

function workersOf({ config, vars, services = {}, script, keys, port, bundle = inject("bundle") }) {
  const { path, texts, runtime, durableObjects } = bundle;
  const WAYBILL_CONFIG = typeof config === "string" ? config : JSON.stringify(config);
  const main = script ? [{ type: "ESModule", path: join(dirname(path), "main.js"), contents: script }] : [];
  const isSource = (service) => typeof service === "string";
  return [
    {
      name: "waybill",
      ...runtime,
      modules: [...main, { type: "ESModule", path }, ...texts.map((path) => ({ type: "Text", path }))],
      modulesRoot: dirname(path),
      durableObjects,
      bindings: Object.fromEntries(
        Object.entries({ WAYBILL_CONFIG, ...keys, ...vars }).filter(([, value]) => value !== undefined),
      ),
      serviceBindings: Object.fromEntries(
        Object.entries(services).map(([name, service]) => [name, isSource(service) ? name : service]),
      ),
      // Miniflare would put a Worker of its own on the way in and on the way out, which changes bodies and errors.
      unsafeDirectSockets: [{ host: "127.0.0.1", port }],
      stripCfConnectingIp: false,
    },
    ...Object.entries(services)
      .filter(([, service]) => isSource(service))
      .map(([name, source]) => ({ name, ...runtime, modules: true, script: source })),
  ];
}

/** The gateway logs JSON. The runtime's own lines are text. */
function entryOf(line) {
  try {
    return { message: line, ...JSON.parse(line) };
  } catch {
    return { message: line };
  }
}
