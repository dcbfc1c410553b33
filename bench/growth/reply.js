/** What one large reply costs, from a child's line to the caller's socket: read, stripped, stored and sent. */
import { fileURLToPath } from "node:url";
import { byMcp, waybill } from "../calls/contenders.js";
import { median } from "../calls/load.js";
import { startProcess } from "../calls/process.js";
import { DIST, row } from "./rig.js";

const FULL_BYTES = 20_000_000;
const TARGET_MS = 1000;
const ROUNDS = 3;

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

/** Each says whether a result of so many bytes came whole. The rows come with their number as text. */
const SHAPES = {
  text: ({ content }, bytes) => content[0].text.length === bytes,
  rows: ({ content, structuredContent }) => structuredContent.rows.length === Number(content[0].text),
};

async function medianCpuMs({ gateway, client, shape }, bytes) {
  const rounds = [];
  while (rounds.length < ROUNDS) {
    const before = await gateway.usage();
    if (!SHAPES[shape](await client.result(String(bytes)), bytes))
      throw new Error(`${bytes} bytes did not come whole.`);
    rounds.push(((await gateway.usage()).cpuMicros - before.cpuMicros) / 1000);
  }
  return median(rounds);
}

async function rowFor(shape, { scale = 1, dist = DIST }) {
  const settings = () => ({ agents: { echo: { command: process.execPath, args: [here("reply-server.js"), shape] } } });
  const { name, command, connect } = waybill({ dist, settings, connect: byMcp("echo__echo") });
  const gateway = await startProcess(name, command);
  let client;
  try {
    client = await gateway.until(() => connect(gateway.origin));
    await gateway.until(() => client.echo("200"));
    const bytes = Math.round(FULL_BYTES * scale);
    const costs = [];
    for (const size of [Math.round(bytes / 10), bytes]) costs.push(await medianCpuMs({ gateway, client, shape }, size));
    return row(`CPU for a reply of ${bytes / 1e6} MB of ${shape} over stdio`, costs, { most: TARGET_MS, unit: "ms" });
  } finally {
    await client?.close();
    await gateway.stop();
  }
}

export async function measure(options) {
  return [await rowFor("text", options), await rowFor("rows", options)];
}
