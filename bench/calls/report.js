/** Judges a run's rows against the targets, and writes both as Markdown. */

/** The targets are set for this many calls at once. */
const JUDGED_AT = 32;
const FIGURES = { cpuMicros: "CPU per call", startMs: "start to first call", peakMegabytes: "peak memory" };

const number = (value, digits = 0) =>
  value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });

const table = (head, rows) =>
  [head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");

/** Each target for each of our builds. One whose rival did not run has no `value` and no `holds`. */
export function verdicts(targets, rows) {
  const judged = rows.filter(({ concurrency }) => concurrency === JUDGED_AT);
  const builds = judged.filter(({ id }) => id === "us");
  return builds.flatMap((us) =>
    targets.map((target) => {
      const rival = judged.find(({ id }) => id === target.of);
      if (target.of && !rival) return { build: us.name, ...target };
      const value = us[target.figure] / (rival?.[target.figure] ?? 1);
      return { build: us.name, ...target, value, holds: target.below ? value < target.below : value <= target.atMost };
    }),
  );
}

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

function targetRow({ build, figure, of, atMost, below, stretch, value, holds }) {
  const bound = `${below ? `below ${below}` : `at most ${atMost}`} ${of ? `× ${of}` : "MB"}`;
  const measured = of ? `${number(value, 2)} ×` : `${number(value)} MB`;
  return [build, `${FIGURES[figure]} ${bound}${stretch ? " (stretch)" : ""}`, measured, holds ? "holds" : "**missed**"];
}

export function wayReport({ title, rows, targets }) {
  const judged = targets.filter(({ value }) => value !== undefined);
  const parts = [`## ${title}`, figureTable(rows)];
  if (judged.length > 0)
    parts.push(table(["build", `target, at ${JUDGED_AT} at once`, "measured", "verdict"], judged.map(targetRow)));
  return `${parts.join("\n\n")}\n`;
}

export function runHeading({ node, system, cores, loadAtStart, rounds, calls, warmUp, profiled }) {
  return (
    `Node ${node} on ${system}, ${cores} cores, load ${number(loadAtStart, 1)} at the start. A 200-byte echo; medians ` +
    `of ${rounds} rounds of ${number(calls)} calls (a quarter of that one at a time), after ${number(warmUp)} to warm up.` +
    `${profiled ? " The profiler ran, and its cost is in our figures." : ""}\n`
  );
}
