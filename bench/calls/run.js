// What a call costs through Waybill, beside the floors and what a user would run instead. See `--help`.
import { mkdirSync } from "node:fs";
import { availableParallelism, loadavg } from "node:os";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { Command, InvalidArgumentError } from "commander";
import { waybill } from "./contenders.js";
import { contest } from "./contest.js";
import { runHeading, verdicts, wayReport } from "./report.js";
import { WAYS } from "./ways.js";

const WAY_IDS = WAYS.map(({ id }) => id);
const CONTENDER_IDS = ["us", ...new Set(WAYS.flatMap(({ others }) => others.map(({ id }) => id)))];

function count(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Expected a whole number above 0.");
  return Number(text);
}

const someOf = (known) => (text) => {
  const chosen = text.split(",");
  if (!chosen.every((id) => known.includes(id))) throw new InvalidArgumentError(`Choose from ${known.join(", ")}.`);
  return chosen;
};

const flags = new Command("npm run bench --")
  .description("Measures a 200-byte echo through each contender, on the Node that runs this, and checks every reply.")
  .option("--way <ids>", "ways to run, with commas", someOf(WAY_IDS), WAY_IDS)
  .option("--only <ids>", "contenders to run, with commas", someOf(CONTENDER_IDS), CONTENDER_IDS)
  .option("--concurrency <counts>", "calls at once, with commas", (text) => text.split(",").map(count), [32, 1])
  .option("--calls <count>", "calls in a round; a quarter of it at concurrency 1", count, 1000)
  .option("--rounds <count>", "rounds to take the median of", count, 11)
  .option("--warm-up <count>", "calls before the first round", count, 12_000)
  .option("--starts <count>", "starts to take the median of", count, 7)
  .option("--dist <folder>", "a build of ours; repeat it to compare builds", (one, all = []) => [...all, one])
  .option("--profile <folder>", "write V8 CPU profiles of our process, without its start and warm-up")
  .option("--json", "print JSON instead of Markdown")
  .parse()
  .opts();

const { calls, rounds, warmUp, starts, profile } = flags;
const builds = flags.dist?.map((dist) => ({ dist, name: `Waybill (${dist})` })) ?? [
  { dist: fileURLToPath(new URL("../../dist", import.meta.url)) },
];
const run = {
  node: process.versions.node,
  system: `${process.platform} ${process.arch}`,
  cores: availableParallelism(),
  loadAtStart: loadavg()[0],
  ...{ calls, rounds, warmUp, starts, profiled: profile !== undefined },
  ways: [],
};

async function measure({ id, title, agent, connect, others, targets }) {
  const settings = (backend) => ({ agents: { echo: agent(backend) } });
  const ours = flags.only.includes("us") ? builds.map((build) => waybill({ ...build, settings, connect })) : [];
  const contenders = [...ours, ...others.filter((other) => flags.only.includes(other.id))];
  const profileFile = ({ concurrency, build }) =>
    resolve(profile, `${id}-at-${concurrency}-build-${build + 1}.cpuprofile`);
  const options = { calls, rounds, warmUp, starts, concurrencies: flags.concurrency };
  const rows = await contest(contenders, { ...options, profileFile: profile && profileFile });
  return { id, title, rows, targets: verdicts(targets, rows) };
}

// Exit handlers do not run when a signal ends the process.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
if (profile) mkdirSync(profile, { recursive: true });
if (!flags.json) console.log(runHeading(run));
for (const way of WAYS.filter(({ id }) => flags.way.includes(id))) {
  const result = await measure(way);
  if (result.rows.length === 0) continue;
  run.ways.push(result);
  if (!flags.json) console.log(wayReport(result));
}
if (flags.json) console.log(JSON.stringify(run, null, 2));
