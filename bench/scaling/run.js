// node bench/scaling/run.js, after `npm run build`: what a task costs a PostgreSQL server, on one node and on three.
import { writeFileSync } from "node:fs";
import { availableParallelism, loadavg } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { generateKeys } from "../../dist/src/auth/keys/keyring.js";
import { startPostgres } from "../../test/services/support/postgres.js";
import { enter } from "../calls/contest.js";
import { load } from "../calls/load.js";
import { startProcess } from "../calls/process.js";
import { JSON_HEADERS, ours, sendBody } from "../growth/rig.js";
import { openMeter, SERVER_SETTINGS } from "./meter.js";

const WARM_UP = { calls: 1000, concurrency: 32 };
const IDLE_SECONDS = 10;
const LOADS = [
  { what: "A call, alone", calls: 300, concurrency: 1 },
  { what: "A call, 32 at once", calls: 2000, concurrency: 32 },
  { what: "20 chunks, alone", calls: 12, concurrency: 1, streams: true },
  { what: "20 chunks, 32 at once", calls: 192, concurrency: 32, streams: true },
];
const COLUMNS = {
  Queries: ({ queries }) => queries.toFixed(1),
  Commits: ({ commits }) => commits.toFixed(2),
  "`NOTIFY`": ({ notifies }) => notifies.toFixed(2),
  "WAL, kB": ({ walBytes }) => (walBytes / 1000).toFixed(1),
  "Tables, kB": ({ diskBytes }) => (diskBytes / 1000).toFixed(1),
  "Database CPU, ms": ({ databaseMs }) => databaseMs.toFixed(1),
  "Node CPU, ms": ({ nodeMs }) => nodeMs.toFixed(1),
};

const printRow = (...cells) => console.log(`| ${cells.join(" | ")} |`);

/** The command as a node, with its keys in the environment. */
function node(store, keys) {
  const contender = ours((backend) => ({ store, agents: { streamer: { a2a: backend } } }));
  const lines = Object.entries(keys).map(([name, value]) => `${name}='${value}'\n`);
  function command(place) {
    const file = join(place.folder, "keys.env");
    writeFileSync(file, lines.join(""), { mode: 0o600 });
    return [`--env-file=${file}`, ...contender.command(place)];
  }
  return { ...contender, command };
}

function streamingClient({ origin }) {
  const headers = { ...JSON_HEADERS, "a2a-version": "1.0" };
  async function echo(text) {
    const body = sendBody("SendStreamingMessage", text);
    const stream = await (await fetch(`${origin}/agents/streamer/a2a`, { method: "POST", headers, body })).text();
    const events = [...stream.matchAll(/^data: (.*)$/gm)].map(([, data]) => JSON.parse(data).result);
    return events.flatMap((event) => event?.artifactUpdate?.artifact.parts.map((part) => part.text) ?? []).join("");
  }
  return { echo };
}

function inTurn(clients) {
  let turn = 0;
  return { echo: (text) => clients[turn++ % clients.length].echo(text) };
}

async function measure(nodes, meter) {
  async function totals() {
    const usages = await Promise.all(nodes.map(({ server }) => server.usage()));
    return { ...(await meter.read()), nodeMs: usages.reduce((sum, { cpuMicros }) => sum + cpuMicros / 1000, 0) };
  }
  async function row(what, units, act) {
    const before = await totals();
    await act();
    const each = Object.entries(await totals()).map(([name, total]) => [name, (total - before[name]) / units]);
    printRow(what, nodes.length, ...Object.values(COLUMNS).map((show) => show(Object.fromEntries(each))));
  }
  const plain = inTurn(nodes.map(({ client }) => client));
  const streaming = inTurn(nodes.map(({ server }) => streamingClient(server)));
  // First, since after a load the server vacuums.
  await row("An idle node's second", IDLE_SECONDS * nodes.length, () => sleep(1000 * IDLE_SECONDS));
  await load(plain, WARM_UP);
  for (const { what, streams, ...shape } of LOADS) {
    await row(what, shape.calls, () => load(streams ? streaming : plain, shape));
  }
}

async function measureOn(size, backend) {
  const postgres = await startPostgres(SERVER_SETTINGS);
  const nodes = [];
  let meter;
  try {
    meter = await openMeter(postgres.url);
    const contender = node(postgres.url, await generateKeys());
    while (nodes.length < size) nodes.push(await enter(contender, backend.origin));
    await measure(nodes, meter);
  } finally {
    await Promise.all([...nodes.map(({ leave }) => leave()), meter?.close()]);
    await postgres.close();
  }
}

const script = fileURLToPath(new URL("backend.js", import.meta.url));
const backend = await startProcess("The backend", ({ port }) => [script, port]);
try {
  await backend.until(() => fetch(`${backend.origin}/mcp`).then((reply) => reply.text()));
  console.log(`Node ${process.versions.node}, ${availableParallelism()} cores, load ${loadavg()[0].toFixed(1)}\n`);
  printRow("", "Nodes", ...Object.keys(COLUMNS));
  printRow("---", "---", ...Object.keys(COLUMNS).fill("---"));
  for (const size of [1, 3]) await measureOn(size, backend);
} finally {
  await backend.stop();
}
