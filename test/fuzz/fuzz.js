/**
 * A target is a module whose exports are probes: `{ samples, words?, msPerKilobyte?, check(input) }`. `check` throws
 * where a parser is wrong, and returns something truthy where it accepted the input, which may then be mutated further.
 */
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { createContext, Script } from "node:vm";
import { mutator, randomFrom } from "./mutate.js";
import { shrink } from "./shrink.js";

export const TARGETS = readdirSync(new URL("targets", import.meta.url)).map((file) => file.replace(/\.js$/, ""));

const MAX_KEPT = 200;
const KEPT_SIZE = 3000;
const LARGE_SIZE = 60_000;
const HANG_MS = 15_000;

export const probesOf = (target) => import(`./targets/${target}.js`);

/** Runs a target while `goOn(runs)` holds, past any finding. With `timed`, too much CPU for an input is one too. */
export async function fuzz(target, { seed, goOn, timed = false, onFinding }) {
  const random = randomFrom(seed);
  const probes = Object.entries(await probesOf(target)).map(([name, probe]) => {
    return { ...probe, name, kept: [], mutate: mutator(probe, random), room: timed ? LARGE_SIZE : KEPT_SIZE / 10 };
  });
  const findings = new Map();
  const totals = { runs: 0, accepted: 0 };

  for (; goOn(totals.runs); totals.runs++) {
    const probe = probes[totals.runs % probes.length];
    let input = random.pick(probe.kept.length > 0 && random.below(2) ? probe.kept : probe.samples);
    const sizeOf = () => JSON.stringify(input).length;
    do input = probe.mutate(input, probe.room);
    while (random.below(2) && sizeOf() < KEPT_SIZE);
    const size = sizeOf();

    const { accepted, flaw, ms } = await attempt(probe, input, size);
    const allowed = 100 + (size / 1000) * (probe.msPerKilobyte ?? 10);
    // A second try tells the input's cost from that of the compiler and the collector.
    const slow = timed && ms > allowed && (await attempt(probe, input, size)).ms > allowed;
    if (slow) probe.room *= 0.75;
    if (accepted) totals.accepted++;
    if (accepted && size < KEPT_SIZE) probe.kept[Math.min(probe.kept.length, random.below(MAX_KEPT))] = input;

    const what = slow ? `slow: ${Math.round(ms)} ms of CPU for ${size} characters` : flaw;
    const key = `${probe.name}: ${what}`;
    if (!what || findings.has(key)) continue;
    const least = slow ? input : await shrink(input, async (less) => (await attempt(probe, less, size)).flaw === flaw);
    findings.set(key, { probe: probe.name, what, input: least });
    onFinding?.(findings.get(key));
  }
  return { ...totals, findings: [...findings.values()] };
}

export function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

async function attempt({ check }, input, size) {
  const before = cpuMs();
  try {
    const accepted = await (size > KEPT_SIZE ? interruptible(() => check(input)) : check(input));
    assert.ok(!("polluted" in {}), "Object.prototype is left alone");
    return { accepted, ms: cpuMs() - before };
  } catch (error) {
    Reflect.deleteProperty(Object.prototype, "polluted");
    return { flaw: describe(error), ms: cpuMs() - before };
  }
}

const call = new Script("run()");
const context = createContext();

/** Only a script's timeout can stop a regular expression that backtracks. */
function interruptible(run) {
  return call.runInContext(Object.assign(context, { run }), { timeout: HANG_MS });
}

/** The same words for the same flaw, whatever input showed it. */
function describe(error) {
  if (error instanceof assert.AssertionError) return `not true: ${error.message.split("\n")[0].replace(/\d+/g, "N")}`;
  return `${error.name} at ${/\/((?:dist|fuzz\/targets)\/[\w/-]+\.js:\d+)/.exec(error.stack)?.[1] ?? error.message}`;
}
