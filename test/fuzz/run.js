/** Fuzzes one target on the build in dist/, and fails if it found anything. */
import { parseArgs } from "node:util";
import { cpuMs, fuzz, TARGETS } from "./fuzz.js";

const options = { minutes: { type: "string", default: "10" }, seed: { type: "string", default: "1" } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const [target] = positionals;
const [minutes, seed] = [values.minutes, values.seed].map(Number);
if (!TARGETS.includes(target) || !(minutes > 0) || !Number.isInteger(seed)) {
  console.error(`Usage: node test/fuzz/run.js ${TARGETS.join("|")} [--minutes N] [--seed N]`);
  process.exit(2);
}

function onFinding({ probe, what, input }) {
  const folded = JSON.stringify(input).replace(
    /(.{1,40}?)\1{20,}/g,
    (run, unit) => `‹${unit}×${run.length / unit.length}›`,
  );
  console.log(`${target}/${probe}: ${what}\n  ${folded.slice(0, 1000)}`);
}

const end = Date.now() + minutes * 60_000;
const { runs, accepted, findings } = await fuzz(target, { seed, timed: true, goOn: () => Date.now() < end, onFinding });
const cost = `${minutes} min, ${Math.round(cpuMs() / 1000)} s of CPU`;
console.log(`${target}, seed ${seed}: ${runs} runs (${accepted} accepted), ${cost}, ${findings.length} findings`);
process.exitCode = findings.length > 0 ? 1 : 0;
