/** Runs contenders side by side. They take turns, so that a change in the machine's load falls on all alike. */
import { setTimeout as sleep } from "node:timers/promises";
import { HTTP_BACKEND } from "./contenders.js";
import { checkedCall, measuredLoad, median } from "./load.js";
import { startProcess } from "./process.js";

const WARM_UP_CONCURRENCY = 32;
/** Long enough for a contender to write whatever it keeps for its next start. */
const FIRST_LIFE_MS = 2000;

export async function startBackend() {
  const backend = await startProcess("The backend", ({ port }) => [HTTP_BACKEND, port]);
  // Its probe answers before it listens.
  await backend.until(() => fetch(`${backend.origin}/.well-known/agent-card.json`).then((reply) => reply.json()));
  return backend;
}

/** Starts a contender before the backend at an origin, and times it up to its first right reply. */
export async function enter({ name, command, setUp, connect }, backend) {
  const server = await startProcess(name, (place) => command({ ...place, backend }));
  async function firstCall() {
    const client = await connect(server.origin);
    await checkedCall(client).catch(async (error) => {
      await client.close();
      throw error;
    });
    return client;
  }
  async function ready() {
    if (setUp) await server.until(() => setUp({ origin: server.origin, backend }));
    return server.until(firstCall);
  }
  const client = await ready().catch(async (error) => {
    await server.stop();
    throw error;
  });
  const startMs = performance.now() - server.startedAt;
  return { server, client, startMs, leave: () => client.close().finally(server.stop) };
}

/** A start that fills the caches, the system's and the contender's own. It gives its time. */
export async function startFirst(contender, backend) {
  const { startMs, leave } = await enter(contender, backend);
  await sleep(FIRST_LIFE_MS);
  await leave();
  return startMs;
}

/** Each round begins with the next contender, so that none always follows the same rest. */
const inTurn = (entrants, round) => entrants.map((_, place) => entrants[(place + round) % entrants.length]);

/** The run's counts, within a contender's own limits. */
function countsOf({ atMost }, options) {
  const within = (count) => [count, Math.min(options[count], atMost?.[count] ?? Infinity)];
  return Object.fromEntries(["calls", "rounds", "warmUp", "starts"].map(within));
}

/** Calls made one at a time take several times as long. */
const shapeAt = (concurrency, { calls }) => ({ concurrency, calls: concurrency === 1 ? Math.ceil(calls / 4) : calls });

function summary(rounds) {
  const medians = Object.keys(rounds[0]).map((figure) => [figure, median(rounds.map((round) => round[figure]))]);
  return { ...Object.fromEntries(medians), cpuMicrosByRound: rounds.map((round) => round.cpuMicros) };
}

async function rowsAt(concurrency, entrants, { rounds, profileFile }) {
  const profiled = profileFile ? entrants.filter(({ id }) => id === "us") : [];
  const measured = new Map(entrants.map((entrant) => [entrant, []]));
  for (const { server } of profiled) await server.startProfile();
  for (let round = 0; round < rounds; round++) {
    for (const entrant of inTurn(entrants, round)) {
      const { server, client, counts } = entrant;
      if (round < counts.rounds)
        measured.get(entrant).push(await measuredLoad(server, client, shapeAt(concurrency, counts)));
    }
  }
  for (const [build, { server }] of profiled.entries()) await server.saveProfile(profileFile({ concurrency, build }));
  const rows = [];
  for (const [{ id, name, server, counts, startTimes }, figures] of measured) {
    const whole = { peakMegabytes: (await server.usage()).peakBytes / 1e6, startMs: median(startTimes) };
    rows.push({ id, name, concurrency, counts, ...summary(figures), ...whole });
  }
  return rows;
}

/**
 * One row of medians for each contender at each of `concurrencies`. Each is started `starts` times, and its last
 * process gets `warmUp` calls and then `rounds` of `calls`. A row has the `counts` that it was measured with.
 */
export async function contest(contenders, options) {
  const { concurrencies, starts } = options;
  const backend = await startBackend();
  const entrants = contenders.map((contender) => ({
    ...contender,
    counts: countsOf(contender, options),
    startTimes: [],
  }));
  try {
    if (starts > 1) for (const entrant of entrants) await startFirst(entrant, backend.origin);
    for (let start = 0; start < starts; start++) {
      for (const entrant of entrants.filter(({ counts }) => start < counts.starts)) {
        await entrant.leave?.();
        Object.assign(entrant, await enter(entrant, backend.origin));
        entrant.startTimes.push(entrant.startMs);
      }
    }
    for (const { server, client, counts } of entrants) {
      await measuredLoad(server, client, { calls: counts.warmUp, concurrency: WARM_UP_CONCURRENCY });
    }
    const rows = [];
    for (const concurrency of concurrencies) rows.push(...(await rowsAt(concurrency, entrants, options)));
    return rows;
  } finally {
    await Promise.all([...entrants.map((entrant) => entrant.leave?.()), backend.stop()]);
  }
}
