/** What a store full of tasks costs a running gateway, beside one that is all but empty. Takes 3 GB of disk. */
import { randomUUID } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { open } from "node:fs/promises";
import { join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { Pool } from "undici";
import { STDIO_BACKEND, waybill } from "../calls/contenders.js";
import { median, percentile } from "../calls/load.js";
import { startProcess } from "../calls/process.js";
import { DIST } from "./rig.js";

const SCRATCH = fileURLToPath(new URL("../../node_modules/.cache/waybill", import.meta.url));
const TASKS = 1_000_000;
/** Enough that every list but the empty ones fills its page. */
const FEW = 1000;
const PAGE = { pageSize: 10 };
const ROUNDS = 150;
const CLEANING_MS = 2000;
const DAY_MS = 86_400_000;

const send = (contextId) => [
  "SendMessage",
  { message: { messageId: randomUUID(), contextId, role: "ROLE_USER", parts: [{ text: "Where is my order?" }] } },
];
/** The ids of the filled store, which sort by time as real ones do, and before them. */
const ID_PREFIX = "00000000-0000-7000-8000-";
const anyOf = ({ size }) => ID_PREFIX + String(1 + Math.floor(Math.random() * size)).padStart(12, "0");
const since = (time) => ["ListTasks", { ...PAGE, statusTimestampAfter: new Date(time).toISOString() }];

/** Each gives a method, its parameters and, where it matters, the agent to ask. */
const REQUESTS = {
  get: (store) => ["GetTask", { id: anyOf(store) }],
  list: () => ["ListTasks", PAGE],
  "list by a rare state": () => ["ListTasks", { ...PAGE, status: "TASK_STATE_FAILED" }],
  "list by an unused agent": () => ["ListTasks", PAGE, "idle"],
  "list by context": (store) => ["ListTasks", { ...PAGE, contextId: anyOf(store) }],
  "list since yesterday": ({ filledAt }) => since(filledAt - Math.round(DAY_MS * (1 + Math.random() / 24))),
  send: () => send(),
  "send in a context": (store) => send(anyOf(store)),
};

async function start({ path, dist }, limits) {
  const settings = () => ({ store: `sqlite:${path}`, agents: { echo: STDIO_BACKEND, idle: STDIO_BACKEND }, limits });
  const server = await startProcess("Waybill", waybill({ dist, settings }).command);
  const pool = new Pool(server.origin);
  const headers = { "content-type": "application/json", "a2a-version": "1.0" };
  async function ask([method, params, agent = method === "ListTasks" ? undefined : "echo"]) {
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
    const path = agent ? `/agents/${agent}/a2a` : "/a2a";
    const reply = await (await pool.request({ path, method: "POST", headers, body })).body.json();
    const isRight =
      method === "SendMessage" ? reply.result?.task.status.state === "TASK_STATE_COMPLETED" : reply.result;
    if (!isRight) throw new Error(`${method} failed: ${JSON.stringify(reply).slice(0, 500)}`);
    return reply.result;
  }
  const stop = () => Promise.all([pool.destroy(), server.stop()]);
  await server.until(() => ask(send())).catch((error) => stop().then(() => Promise.reject(error)));
  return { ask, stop, startMs: performance.now() - server.startedAt };
}

/** Has a gateway record one call, and copies its rows: `size` tasks that ended over two days, one in a hundred failed. */
async function fill({ path, dist, size }) {
  await (await start({ path, dist })).stop();
  const built = (file) => import(pathToFileURL(resolve(dist, file)));
  const { SqliteDriver } = await built("adapters/node/store/sqlite.js");
  const { TALLY_TABLES } = await built("adapters/sql/tasks/tallies.js");
  const { MERGE } = await built("adapters/sql/tasks/staging.js");
  const driver = new SqliteDriver(path);
  await driver.batch(MERGE);
  for (const pragma of ["journal_mode = OFF", "synchronous = OFF", "cache_size = -262144"]) {
    await driver.query({ sql: `PRAGMA ${pragma}` });
  }
  const filledAt = Date.now();
  // From parameters, since SQLite would make a second copy of all that it selects from the table that it fills.
  const [task] = await driver.query({ sql: "SELECT * FROM tasks WHERE phase = 'ended'" });
  const [handoff] = await driver.query({ sql: "SELECT * FROM handoffs" });
  const copies = (table, row, varying) => {
    const columns = Object.keys(row);
    return {
      sql: `WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ${size})
        INSERT INTO ${table} (${columns}) SELECT ${columns.map((column) => varying[column] ?? "?")}
        FROM (SELECT n, printf('${ID_PREFIX}%012d', n) AS copy FROM numbers)`,
      params: columns
        .filter((column) => !varying[column] || varying[column].includes("?"))
        .map((column) => row[column]),
    };
  };
  await driver.batch([
    copies("tasks", task, {
      id: "copy",
      root: "copy",
      context_id: "copy",
      message_id: "hex(randomblob(18))",
      state: "iif(n % 100, ?, 'TASK_STATE_FAILED')",
      updated_at: `${filledAt - 2 * DAY_MS} + n * ${2 * DAY_MS} / ${size}`,
    }),
    copies("handoffs", handoff, { task: "copy" }),
    { sql: "DROP TABLE tallies" },
    ...TALLY_TABLES.map((sql) => ({ sql })),
  ]);
  await driver.close();
  // Or else the gateway's first checkpoint would wait for all of this to reach the disk.
  const file = await open(path, "r+");
  await file.sync();
  await file.close();
  return { path, dist, size, filledAt };
}

async function timed(gateway, request) {
  const sentAt = performance.now();
  await gateway.ask(request);
  return performance.now() - sentAt;
}

/** The median ms of each request in each store. They take turns, so that they share the machine's moods. */
async function latencies(stores) {
  const gateways = [];
  try {
    for (const store of stores) gateways.push(await start(store));
    const figures = { "start to first call": gateways.map(({ startMs }) => startMs) };
    for (const [what, request] of Object.entries(REQUESTS)) {
      const times = stores.map(() => []);
      const deadline = performance.now() + 1500;
      for (let round = 0; round < ROUNDS && performance.now() < deadline; round++) {
        for (const [n, store] of stores.entries()) times[n].push(await timed(gateways[n], request(store)));
      }
      figures[what] = times.map(median);
    }
    return figures;
  } finally {
    await Promise.all(gateways.map(({ stop }) => stop()));
  }
}

/** Sends, one after another, while half of the store is past its retention. */
async function cleaning(store) {
  const gateway = await start(store, { retention: "1d" });
  try {
    const total = async () => (await gateway.ask(["ListTasks", PAGE])).totalSize;
    const [before, times] = [await total(), []];
    for (const end = performance.now() + CLEANING_MS; performance.now() < end; )
      times.push(await timed(gateway, send()));
    const deleted = before + times.length - (await total());
    const [p50, p99, worst] = [0.5, 0.99, 1].map((share) => percentile(times, share));
    return { p50, p99, worst, perSecond: Math.round((1000 * deleted) / CLEANING_MS) };
  } finally {
    await gateway.stop();
  }
}

/** The rows for three filled stores: one of few tasks, one of a tenth, and a full one. */
async function compare(stores) {
  const ms = (value) => `${value.toFixed(value < 10 ? 2 : 0)} ms`;
  const size = stores[2].size.toLocaleString("en");
  const rows = Object.entries(await latencies(stores)).map(([what, [few, ...others]]) => {
    const [tenth, full] = others.map((value) => `${ms(value)}, ${(value / few).toFixed(2)} ×`);
    const holds = others.every((value) => value <= 2 * few);
    return { what: `${size} tasks: ${what}`, tenth, full, target: `2 × ${ms(few)} at most`, holds };
  });
  const cleanings = [await cleaning(stores[1]), await cleaning(stores[2])];
  const [tenth, full] = cleanings.map(
    ({ p50, p99, worst, perSecond }) => `${ms(p50)}, ${ms(p99)}, ${ms(worst)}; ${perSecond} deleted a second`,
  );
  const what = `${size} tasks: send during clean-up (p50, p99, worst)`;
  return [
    ...rows,
    { what, tenth, full, target: "none over 100 ms", holds: cleanings.every(({ worst }) => worst <= 100) },
  ];
}

/** `scale` multiplies the million. */
export async function measure({ scale = 1, dist = DIST } = {}) {
  mkdirSync(SCRATCH, { recursive: true });
  const folder = mkdtempSync(join(SCRATCH, "tasks-"));
  try {
    const stores = [];
    for (const [n, tasks] of [FEW, (TASKS * scale) / 10, TASKS * scale].entries()) {
      stores.push(await fill({ path: join(folder, `${n}.db`), dist, size: Math.max(FEW, Math.round(tasks)) }));
    }
    return await compare(stores);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  console.table(await measure({ scale: Number(process.argv[2] ?? 1) }));
}
