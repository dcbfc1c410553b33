// node bench/chaos/run.js [--tasks N] [--seed N] [--kill-every N], after `npm run build`. Exits with 1 on a breach.
import { parseArgs } from "node:util";
import { killings, refusals } from "./scenes.js";

const option = (value) => ({ type: "string", default: value });
const { values } = parseArgs({ options: { tasks: option("10000"), seed: option("1"), "kill-every": option("100") } });
for (const [name, value] of Object.entries(values)) {
  if (!/^[1-9]\d*$/.test(value)) throw new Error(`--${name} takes a whole number above 0.`);
}
const [tasks, seed, killEvery] = [values.tasks, values.seed, values["kill-every"]].map(Number);
const limitMs = 120_000 + tasks * 100;

function show(scene, report) {
  console.log(JSON.stringify({ scene, seed, ...report }, null, 2));
  if (report.breaches.length > 0) process.exitCode = 1;
}

show("killings", await killings({ tasks, seed, killEvery, limitMs }));
show("refusals", await refusals({ tasks: Math.max(100, Math.ceil(tasks / 20)), seed, limitMs }));
