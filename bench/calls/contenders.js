/**
 * Who is measured. A contender has an `id`, a `name`, a `command({ port, folder, backend })` for `startProcess`,
 * and a `connect(origin)` that gives a client. It may have a `setUp({ origin, backend })`, for what it must be told once
 * it runs. A slow one has `atMost`, with its own limits on a run's `calls`, `rounds`, `warmUp` and `starts`.
 */
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { npmPackage } from "../../test/support/on-demand.js";
import { a2aClient, mcpClient, mcpSseClient } from "./clients.js";

const PEERS = { "mcp-hub": "4.2.1", supergateway: "4.0.0", "mcp-proxy": "6.7.19" };
const ON_LOOPBACK = ["--import", new URL("loopback.js", import.meta.url).href];

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const installed = async (peer, path) => join(await npmPackage(peer, PEERS[peer]), path);
const peer = (id) => ({ id, name: `${id} ${PEERS[id]}` });

export const HTTP_BACKEND = here("backends/http.js");
export const STDIO_BACKEND = { command: process.execPath, args: [here("backends/stdio.js")] };
const STDIO_WORDS = [STDIO_BACKEND.command, ...STDIO_BACKEND.args];
export const STDIO_LINE = STDIO_WORDS.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");

export const byMcp = (tool) => (origin) => mcpClient(`${origin}/mcp`, tool);
export const byA2a = (path) => (origin) => a2aClient(origin + path);

export function writeJson(folder, name, value) {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, name), JSON.stringify(value));
  return join(folder, name);
}

/** The built command. `settings(backend)` is its whole configuration, less the address. */
export function waybill({ dist, name = "Waybill", settings, connect }) {
  const main = resolve(dist, "adapters/node/main.js");
  if (!existsSync(main)) throw new Error(`There is no ${main}. Build it with \`npm run build\`.`);
  return {
    id: "us",
    name,
    command({ port, folder, backend }) {
      const config = writeJson(folder, "waybill.json", { listen: `127.0.0.1:${port}`, ...settings(backend) });
      return [main, "serve", "--config", config];
    },
    connect,
  };
}

export function relay({ file, ...contender }) {
  return { ...contender, command: ({ port, backend }) => [here(`relays/${file}`), port, backend] };
}

export const stdioRelay = {
  id: "floor",
  name: "bare relay",
  command: ({ port }) => [here("relays/stdio.js"), port, ...STDIO_WORDS],
  connect: byMcp("echo"),
};

/** HTTP+SSE is the only MCP transport that it serves. `server(backend)` is its entry in `mcpServers`. */
export function mcpHub(server) {
  return {
    id: "mcp-hub",
    name: `mcp-hub ${PEERS["mcp-hub"]} (HTTP+SSE)`,
    async command({ port, folder, backend }) {
      const main = await installed("mcp-hub", "dist/cli.js");
      // It downloads its marketplace at start, unless its copy is under an hour old and lists a server.
      const marketplace = {
        registry: { servers: [{ id: "none" }] },
        lastFetchedAt: Date.now(),
        serverDocumentation: {},
      };
      writeJson(join(folder, ".mcp-hub/cache"), "registry.json", marketplace);
      const config = writeJson(folder, "servers.json", { mcpServers: { echo: server(backend) } });
      return [...ON_LOOPBACK, main, "--port", port, "--config", config];
    },
    connect: (origin) => mcpSseClient(`${origin}/mcp`, "echo__echo"),
  };
}

/** Stateful, since otherwise it starts a child for every request; and quiet, since otherwise it logs every message. */
export const supergateway = {
  ...peer("supergateway"),
  command: async ({ port }) => [
    ...ON_LOOPBACK,
    await installed("supergateway", "dist/index.js"),
    ...["--stdio", STDIO_LINE],
    ...["--port", port, "--outputTransport", "streamableHttp", "--stateful", "--logLevel", "none"],
  ],
  connect: byMcp("echo"),
};

/** With sessions, and without the store of events that only a resumed stream needs. */
export const mcpProxy = {
  ...peer("mcp-proxy"),
  command: async ({ port }) => [
    await installed("mcp-proxy", "dist/bin/mcp-proxy.mjs"),
    ...["--host", "127.0.0.1", "--port", port, "--server", "stream", "--no-eventStore", "--", ...STDIO_WORDS],
  ],
  connect: byMcp("echo"),
};
