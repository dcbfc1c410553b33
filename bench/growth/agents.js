/** A call, and the lists, among many agents of ten skills each. */
import { a2aClient } from "../calls/clients.js";
import { measuredLoad, median } from "../calls/load.js";
import { count, JSON_HEADERS, ours, row, rpcBody, withRunning } from "./rig.js";

const AGENTS = 1000;
const ROUNDS = 5;
const SHAPE = { calls: 300, concurrency: 32 };
const REPEATS = 20;

const LISTS = {
  "a page of tools/list": ["/mcp", { method: "POST", headers: JSON_HEADERS, body: rpcBody("tools/list", {}) }],
  "the gateway's card": ["/.well-known/agent-card.json"],
  "a page of /agents": ["/agents"],
};

function crowd(size, dist) {
  const names = Array.from({ length: size }, (_, index) => `agent${index}`);
  const entries = (backend) => names.map((name) => [name, { mcp: `${backend}/many/${name}/mcp` }]);
  return ours((backend) => ({ agents: Object.fromEntries(entries(backend)) }), dist);
}

async function read(origin, [path, init]) {
  const reply = await fetch(origin + path, init);
  const text = await reply.text();
  if (!reply.ok || !text.includes("job8")) throw new Error(`${path} lists no skills: ${text.slice(0, 200)}`);
}

async function listMs({ server }, list) {
  await read(server.origin, list);
  const before = await server.usage();
  for (let repeat = 0; repeat < REPEATS; repeat++) await read(server.origin, list);
  return ((await server.usage()).cpuMicros - before.cpuMicros) / REPEATS / 1000;
}

/** Each crowd's CPU per call over that of the first entrant, as the median of rounds taken in turn. */
async function ratios(entrants, clients) {
  const rounds = [];
  for (let round = -ROUNDS; round < ROUNDS; round++) {
    const costs = [];
    for (const [index, { server }] of entrants.entries()) {
      costs.push((await measuredLoad(server, clients[index], SHAPE)).cpuMicros);
    }
    // The first half warms up.
    if (round >= 0) rounds.push(costs);
  }
  return [1, 2].map((index) => median(rounds.map((costs) => costs[index] / costs[0])));
}

export function measure({ scale = 1, dist }) {
  const size = Math.ceil(AGENTS * scale);
  const contenders = [0, Math.ceil(size / 10), size].map((agents) => crowd(agents, dist));
  return withRunning(contenders, async (entrants) => {
    const among = `${count(size)} agents, ${count(size * 10)} skills`;
    for (const { server } of entrants) await fetch(`${server.origin}/agents`).then((reply) => reply.text());
    const doors = {
      MCP: entrants.map(({ client }) => client),
      A2A: entrants.map(({ server }) => a2aClient(`${server.origin}/agents/echo/a2a`)),
    };
    const rows = [];
    for (const [door, clients] of Object.entries(doors)) {
      const what = `${among}: CPU of an ${door} call, against one agent`;
      rows.push(row(what, await ratios(entrants, clients), { most: 1.2, unit: "×", digits: 2 }));
    }
    await Promise.all(doors.A2A.map((client) => client.close()));
    for (const [name, list] of Object.entries(LISTS)) {
      const costs = [await listMs(entrants[1], list), await listMs(entrants[2], list)];
      rows.push(row(`${among}: CPU of ${name}`, costs, { most: 50, unit: "ms", digits: 1 }));
    }
    return rows;
  });
}
