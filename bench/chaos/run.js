// node bench/chaos/run.js [--tasks N] [--seed N] [--kill-every N], after `npm run build`. Exits with 1 on a breach.
// With `--nodes [--rounds N] [--callers N]` it runs three nodes on a PostgreSQL server of its own.
import { parseArgs } from "node:util";
import { faults } from "./faults.js";
import { killings, refusals } from "./scenes.js";

const option = (value) => ({ type: "string", default: value });
const counts = {
  tasks: option("10000"),
  seed: option("1"),
  "kill-every": option("100"),
  rounds: option("2"),
  callers: option("32"),
};
const { values } = parseArgs({ options: { ...counts, nodes: { type: "boolean" } } });
const [tasks, seed, killEvery, rounds, callers] = Object.keys(counts).map((name) => {
  if (!/^[1-9]\d*$/.test(values[name])) throw new Error(`--${name} takes a whole number above 0.`);
  return Number(values[name]);
});
const limitMs = 120_000 + tasks * 100;

function show(scene, report) {
  console.log(JSON.stringify({ scene, seed, ...report }, null, 2));
  if (report.breaches.length > 0) process.exitCode = 1;
}

if (values.nodes) {
  show("faults", await faults({ tasks, seed, rounds, callers, limitMs: limitMs + rounds * 60_000 }));
} else {
  show("killings", await killings({ tasks, seed, killEvery, limitMs }));
  show("refusals", await refusals({ tasks: Math.max(100, Math.ceil(tasks / 20)), seed, limitMs }));
}
