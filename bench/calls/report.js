/** Writes a run's figures and verdicts as Markdown. */
import { byContender } from "./loads.js";

const FIGURES = {
  cpuMicros: "CPU per call",
  p50Ms: "p50 latency",
  startMs: "start to first call",
  peakMegabytes: "peak memory",
};

const number = (value, digits = 0) =>
  value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });

const table = (head, rows) =>
  [head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");

function figureTable(rows) {
  const head = ["at once", "contender", "CPU µs a call", "rounds' range", "× floor", "ours ÷ it"];
  return table(
    [...head, "calls/s", "p50 ms", "p99 ms", "peak MB", "start ms"],
    rows.map((row) => {
      const cpuOf = (id) => rows.find((other) => other.id === id && other.concurrency === row.concurrency)?.cpuMicros;
      const ratio = (value) => (Number.isNaN(value) ? "" : number(value, 2));
      return [
        row.concurrency,
        row.name,
        number(row.cpuMicros),
        `${number(Math.min(...row.cpuMicrosByRound))}–${number(Math.max(...row.cpuMicrosByRound))}`,
        ratio(row.cpuMicros / cpuOf("floor")),
        ratio(cpuOf("us") / row.cpuMicros),
        number(row.callsPerSecond),
        number(row.p50Ms, 2),
        number(row.p99Ms, 2),
        number(row.peakMegabytes),
        number(row.startMs),
      ];
    }),
  );
}

function targetRow({ build, concurrency, figure, rival, atMost, below, stretch, value, holds }) {
  const bound = `${below ? `below ${below}` : `at most ${atMost}`} ${rival ? `× ${rival}` : "MB"}`;
  const target = `${FIGURES[figure]} ${bound}${stretch ? " (stretch)" : ""}`;
  const measured = rival ? `${number(value, 2)} ×` : `${number(value)} MB`;
  return [build, concurrency, target, measured, holds ? "holds" : "**missed**"];
}

export function wayReport({ title, rows, targets }) {
  const judged = targets.filter(({ value }) => value !== undefined);
  const parts = [`## ${title}`, figureTable(rows)];
  if (judged.length > 0)
    parts.push(table(["build", "at once", "target", "measured", "verdict"], judged.map(targetRow)));
  return `${parts.join("\n\n")}\n`;
}

const cpuCell = (row) => (row ? number(row.cpuMicros) : "");
const speedCells = (row) =>
  row ? [number(row.callsPerSecond), `${number(row.p50Ms, 1)} / ${number(row.p99Ms, 1)}`] : ["", ""];

function summaryRows({ title, rows }) {
  const contenders = byContender(rows);
  const ours = contenders.find(({ id }) => id === "us")?.busy;
  return contenders.map(({ id, name, busy, alone }, place) => [
    place === 0 ? title : "",
    id === "us" ? `**${name}**` : name,
    cpuCell(busy),
    ours && ours !== busy ? number(ours.cpuMicros / busy.cpuMicros, 2) : "",
    ...speedCells(busy),
    cpuCell(alone),
    ...speedCells(alone),
    number(Math.max(busy?.peakMegabytes ?? 0, alone?.peakMegabytes ?? 0)),
    number((busy ?? alone).startMs),
  ]);
}

/** The one table of docs/performance.md. */
export function summaryReport({ ways }) {
  const speed = ["Calls/s", "p50 / p99 ms"];
  const head = ["Way", "Contender", "CPU µs a call", "Waybill ÷ it", ...speed, "Alone: CPU µs", ...speed];
  return `## All ways\n\n${table([...head, "Peak MB", "Start ms"], ways.flatMap(summaryRows))}\n`;
}

export function runHeading({ node, system, cores, loadAtStart, rounds, calls, warmUp, profiled }) {
  return (
    `Node ${node} on ${system}, ${cores} cores, load ${number(loadAtStart, 1)} at the start. A 200-byte echo; medians ` +
    `of ${rounds} rounds of ${number(calls)} calls (a quarter of that one at a time), after ${number(warmUp)} to warm up.` +
    " The gateways in Python get fewer." +
    `${profiled ? " The profiler ran, and its cost is in our figures." : ""}\n`
  );
}
