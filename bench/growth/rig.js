/** What the measures of growth share: our command before a backend, and the rows of their table. */
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { byMcp, waybill } from "../calls/contenders.js";
import { enter } from "../calls/contest.js";
import { startProcess } from "../calls/process.js";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

export const DIST = here("../../dist");

/** The command with these `agents` and other settings. The agent `echo` takes the first call. */
export function ours(settings, dist = DIST) {
  const withEcho = (backend) => {
    const own = settings(backend);
    return { ...own, agents: { echo: { mcp: `${backend}/mcp` }, ...own.agents } };
  };
  return waybill({ dist: resolve(dist), settings: withEcho, connect: byMcp("echo__echo") });
}

/** Runs `use` with the contenders started before a backend of their own, and stops them all. */
export async function withRunning(contenders, use) {
  const backend = await startProcess("The backend", ({ port }) => [here("backend.js"), port]);
  const entrants = [];
  try {
    await backend.until(() => fetch(`${backend.origin}/mcp`).then((reply) => reply.text()));
    for (const contender of contenders) entrants.push(await enter(contender, backend.origin));
    return await use(entrants, backend);
  } finally {
    await Promise.all([...entrants.map((entrant) => entrant.leave()), backend.stop()]);
  }
}

/** A row for a figure that must not pass `most`, at a tenth of the size and at the whole. */
export function row(what, [tenth, full], { most, unit, digits = 0 }) {
  const show = (value) => `${value.toFixed(digits)} ${unit}`;
  const target = `at most ${show(most)}`;
  return { what, tenth: show(tenth), full: show(full), target, holds: tenth <= most && full <= most };
}

export const count = (size) => size.toLocaleString("en-US");

export function sendBody(method, text, configuration) {
  const message = { messageId: crypto.randomUUID(), role: "ROLE_USER", parts: [{ text }] };
  return rpcBody(method, { message, configuration });
}

export const rpcBody = (method, params) => JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
export const JSON_HEADERS = { "content-type": "application/json", accept: "application/json, text/event-stream" };
