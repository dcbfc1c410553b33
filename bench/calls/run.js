// What a call costs through Waybill, beside the floors and what a user would run instead. See `--help`.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { availableParallelism, loadavg } from "node:os";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { Command, InvalidArgumentError } from "commander";
import { waybill } from "./contenders.js";
import { contest } from "./contest.js";
import { ALONE, BUSY } from "./loads.js";
import { plot } from "./plot.js";
import { runHeading, summaryReport, wayReport } from "./report.js";
import { verdicts } from "./verdicts.js";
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
  .option("--concurrency <counts>", "calls at once, with commas", (text) => text.split(",").map(count), [BUSY, ALONE])
  .option("--calls <count>", "calls in a round; a quarter of it at concurrency 1", count, 1000)
  .option("--rounds <count>", "rounds to take the median of", count, 11)
  .option("--warm-up <count>", "calls before the first round", count, 12_000)
  .option("--starts <count>", "starts to take the median of", count, 7)
  .option("--dist <folder>", "a build of ours; repeat it to compare builds", (one, all = []) => [...all, one])
  .option("--profile <folder>", "write V8 CPU profiles of our process, without its start and warm-up")
  .option("--json", "print JSON instead of Markdown")
  .option("--plot <file>", "also write an SVG of the CPU per call")
  .option("--from <file>", "measure nothing, and report a run that --json printed")
  .parse()
  .opts();

const { calls, rounds, warmUp, starts, profile } = flags;
const builds = flags.dist?.map((dist) => ({ dist, name: `Waybill (${dist})` })) ?? [
  { dist: fileURLToPath(new URL("../../dist", import.meta.url)) },
];

function printMarkdown(text) {
  if (!flags.json) console.log(text);
}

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

/** In Markdown, each way is printed as soon as it is measured. */
async function freshRun() {
  const run = {
    node: process.versions.node,
    system: `${process.platform} ${process.arch}`,
    cores: availableParallelism(),
    loadAtStart: loadavg()[0],
    ...{ calls, rounds, warmUp, starts, profiled: profile !== undefined },
    ways: [],
  };
  if (profile) mkdirSync(profile, { recursive: true });
  printMarkdown(runHeading(run));
  for (const way of WAYS.filter(({ id }) => flags.way.includes(id))) {
    const result = await measure(way);
    if (result.rows.length === 0) continue;
    run.ways.push(result);
    printMarkdown(wayReport(result));
  }
  return run;
}

function savedRun(file) {
  const run = JSON.parse(readFileSync(file, "utf8"));
  for (const part of [runHeading(run), ...run.ways.map(wayReport)]) printMarkdown(part);
  return run;
}

// Exit handlers do not run when a signal ends the process.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
const run = flags.from ? savedRun(flags.from) : await freshRun();
console.log(flags.json ? JSON.stringify(run, null, 2) : summaryReport(run));
if (flags.plot) writeFileSync(flags.plot, plot(run));
