/** What one large reply costs, from a child's line to the caller's socket: read, stripped, stored and sent. */
import { fileURLToPath } from "node:url";
import { byMcp, waybill } from "../calls/contenders.js";
import { startProcess } from "../calls/process.js";
import { DIST } from "./rig.js";

const FULL_BYTES = 20_000_000;
const TARGET_MS = 1000;
const ROUNDS = 3;

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

async function cpuMs(gateway, client, bytes) {
  const before = await gateway.usage();
  const text = await client.echo(String(bytes));
  if (text.length !== bytes) throw new Error(`A reply of ${bytes} bytes came with ${text.length}.`);
  const after = await gateway.usage();
  return (after.cpuMicros - before.cpuMicros) / 1000;
}

async function medianCpuMs(gateway, client, bytes) {
  const rounds = [];
  while (rounds.length < ROUNDS) rounds.push(await cpuMs(gateway, client, bytes));
  return rounds.sort((a, b) => a - b)[ROUNDS >> 1];
}

export async function measure({ scale = 1, dist = DIST } = {}) {
  const settings = () => ({ agents: { echo: { command: process.execPath, args: [here("reply-server.js")] } } });
  const { name, command, connect } = waybill({ dist, settings, connect: byMcp("echo__echo") });
  const gateway = await startProcess(name, command);
  let client;
  try {
    client = await gateway.until(() => connect(gateway.origin));
    await gateway.until(() => client.echo("200"));
    const bytes = Math.round(FULL_BYTES * scale);
    const tenth = await medianCpuMs(gateway, client, Math.round(bytes / 10));
    const full = await medianCpuMs(gateway, client, bytes);
    return [
      {
        what: `CPU for a reply of ${bytes / 1e6} MB over stdio`,
        tenth: `${Math.round(tenth)} ms`,
        full: `${Math.round(full)} ms`,
        target: `under ${TARGET_MS} ms`,
        holds: full < TARGET_MS,
      },
    ];
  } finally {
    await client?.close();
    await gateway.stop();
  }
}
