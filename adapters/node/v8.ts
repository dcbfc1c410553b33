import { executionAsyncResource } from "node:async_hooks";
import { PerformanceObserver } from "node:perf_hooks";
import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";

/** Both halves together. Node 24 would let them grow to 128 MiB, which saves little work. */
const YOUNG_BYTES = 32 * 2 ** 20;
/** How far the old generation may outgrow what is alive in it. V8's own choice is up to 300. */
const OLD_GROWTH_PERCENT = 50;

const FLAGS = [
  // V8 reads the bounds of its heap before any script runs, but the factors of its growth each time that it grows.
  `--heap-growing-percent=${OLD_GROWTH_PERCENT}`,
  // So little survives that sharing the work among threads costs more than the work.
  "--no-parallel-scavenge",
  // V8 would take the calls that are open at one collection for long-lived, and make later ones in the old generation.
  "--no-allocation-site-pretenuring",
  // Optimizing undici's parser takes 50 MB, which the process never gets back.
  "--no-wasm-tier-up",
  "--no-wasm-dynamic-tiering",
];

/** Most of our functions run once a call, so by default full speed takes some 15,000 calls. */
const OPTIMIZE_SOONER = "--invocation-count-for-turbofan=1000";
/** After eight idle seconds V8 would drop our optimized code, and each burst of calls would cost double at first. */
const STAY_OPTIMIZED = ["--no-memory-reducer-favors-memory", "--retain-maps-for-n-gc=1000"];

/** By V8's major version, since it prints a complaint for a flag that it lacks. 13 is Node 24's, and 14 Node 26's. */
const MORE_FLAGS: Record<number, string[]> = { 13: [OPTIMIZE_SOONER, ...STAY_OPTIMIZED], 14: [OPTIMIZE_SOONER] };

/**
 * Holds one entry of the `nextTick` queue for good. A full collection that finds none alive drops their hidden class,
 * and from then on each `nextTick` costs six times as much.
 */
const keptTicks: object[] = [];

/** Sets V8 up for a server, unless the operator has sized the heap. It gives whether it did. */
export function tuneV8(): boolean {
  if (/semi.space|heap.growing/.test([...process.execArgv, process.env.NODE_OPTIONS].join(" "))) return false;
  const more = MORE_FLAGS[Number.parseInt(process.versions.v8, 10)] ?? [];
  for (const flag of [...FLAGS, ...more]) setFlagsFromString(flag);
  process.nextTick(() => keptTicks.push(executionAsyncResource()));
  return true;
}

/** Trades a little collecting for much memory. */
export function capYoungGeneration(): void {
  let mayGrow = true;
  // An idle heap shrinks, and must then be let grow again.
  new PerformanceObserver(() => {
    const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === "new_space");
    const hasRoom = (young?.space_size ?? 0) <= YOUNG_BYTES / 2 + 2 ** 20;
    if (hasRoom !== mayGrow) setFlagsFromString(`--semi-space-growth-factor=${hasRoom ? 2 : 1}`);
    mayGrow = hasRoom;
  }).observe({ type: "gc" });
}
