// `npm run dev`: serves the quickstart, and builds and restarts it when the source changes.
// Further arguments go to `waybill serve`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, watch } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const SOURCES = ["adapters", "cards", "protocol", "src"];
/** Not the file that the build itself writes, nor an editor's own. */
const isSource = (name) => /^[^.].*\.(ts|js|css|html|svg)$/.test(name) && name !== "built.ts";
/** A save or a checkout is several changes in a row. */
const SETTLE_MS = 100;

/** Watches folder by folder, since on Linux Node 20's `recursive` loses a file that is saved by renaming. */
async function nextChange() {
  const folders = SOURCES.flatMap((source) => readdirSync(source, { recursive: true, withFileTypes: true }))
    .filter((entry) => entry.isDirectory())
    .map(({ parentPath, name }) => join(parentPath, name));
  let watchers;
  await new Promise((resolve) => {
    watchers = [...SOURCES, ...folders].map((folder) => watch(folder, (_, name) => isSource(name) && resolve()));
  });
  for (const watcher of watchers) watcher.close();
  await sleep(SETTLE_MS);
}

function start(...args) {
  const child = spawn(process.execPath, args, { stdio: "inherit" });
  const exit = once(child, "exit").then(([code]) => code);
  return { exit, stop: () => child.kill() && exit };
}

let build;
let gateway;
for (const signal of ["SIGINT", "SIGTERM"]) {
  process.on(signal, () => Promise.all([build?.stop(), gateway?.stop()]).then(() => process.exit()));
}

for (;;) {
  const changed = nextChange();
  console.log("Building…");
  build = start(process.env.npm_execpath, "run", "--silent", "build");
  if ((await build.exit) === 0) {
    await gateway?.stop();
    gateway = start("examples/quickstart/start.js", ...process.argv.slice(2));
  } else console.log("The build failed. Waiting for a change.");
  await changed;
}
