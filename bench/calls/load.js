/** Makes calls, checks each reply, and measures them. */
import { setTimeout as sleep } from "node:timers/promises";

const PAYLOAD_BYTES = 200;
const PROSE = " Please find the orders that were shipped last week, and tell me which of them arrived late.";
/** Time for what a server does after it has replied, which is part of the call's cost. */
const SETTLE_MS = 25;

let lastCall = 0;

/** The value that a `share` of the values does not exceed. */
export function percentile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1];
}

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** One call, with a text that no other has, so that neither a cache nor a mixed-up reply passes. */
export async function checkedCall(client) {
  const sent = `Call ${++lastCall}.`.padEnd(PAYLOAD_BYTES, PROSE);
  const got = await client.echo(sent);
  if (got !== sent) throw new Error(`Wrong reply: sent ${JSON.stringify(sent)}, got ${JSON.stringify(got)}`);
}

/** Keeps `concurrency` calls open until `calls` are done. The first wrong reply fails the whole. */
export async function load(client, { calls, concurrency }) {
  const latencies = [];
  let left = calls;
  async function caller() {
    try {
      while (left-- > 0) {
        const sentAt = performance.now();
        await checkedCall(client);
        latencies.push(performance.now() - sentAt);
      }
    } finally {
      left = 0;
    }
  }
  const startedAt = performance.now();
  await Promise.all(Array.from({ length: concurrency }, caller));
  return {
    callsPerSecond: (1000 * calls) / (performance.now() - startedAt),
    p50Ms: percentile(latencies, 0.5),
    p99Ms: percentile(latencies, 0.99),
  };
}

/** `load`, and the CPU that `server` (of process.js) spent on each call. */
export async function measuredLoad(server, client, shape) {
  const before = await server.usage();
  const figures = await load(client, shape).catch((error) => {
    throw server.failure(`failed a call. ${error.message}`, error);
  });
  await sleep(SETTLE_MS);
  const after = await server.usage();
  return { cpuMicros: (after.cpuMicros - before.cpuMicros) / shape.calls, ...figures };
}
