/** Each setting here gains 5% or more in `npm run bench`, of CPU or of memory. Remove one that no longer does. */
import { PerformanceObserver } from "node:perf_hooks";
import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";

/** The size of each half of the young generation that Node 20 stops at. Node 24 goes on to four times as much. */
const SEMI_SPACE_BYTES = 16 * 2 ** 20;

/** Sets V8 up for a server, unless the operator has sized the heap. */
export function tuneV8(): void {
  if (/semi.space|heap.growing/.test([...process.execArgv, process.env.NODE_OPTIONS].join(" "))) return;
  // By default the old generation may grow to four times what is alive in it. This saves 70 MB on Node 20.
  setFlagsFromString("--heap-growing-percent=50");
  // Almost nothing outlives a call. So a minor collection is too small to share among threads, and V8 is wrong to take
  // the calls that are open at one for long-lived. Together these two save up to 10% of the CPU.
  setFlagsFromString("--no-parallel-scavenge");
  setFlagsFromString("--no-allocation-site-pretenuring");
  // V8 complains of a flag that it lacks, so the rest is for the version that it was measured on.
  if (!process.versions.node.startsWith("24.")) return;
  // Most of our functions run once a call, so by default they reach full speed late. This saves 15% of the CPU.
  setFlagsFromString("--invocation-count-for-turbofan=1000");
  // After eight idle seconds V8 would drop our optimized code, and the next burst of calls would cost double.
  setFlagsFromString("--no-memory-reducer-favors-memory");
  setFlagsFromString("--retain-maps-for-n-gc=1000");
  capYoungGeneration();
}

/** Saves 70 MB. V8 reads the generation's bounds before any script runs, but its growth factor each time that it grows. */
function capYoungGeneration(): void {
  let mayGrow = true;
  new PerformanceObserver(() => {
    const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === "new_space");
    const hasRoom = (young?.space_size ?? 0) <= SEMI_SPACE_BYTES + 2 ** 20;
    if (hasRoom !== mayGrow) setFlagsFromString(`--semi-space-growth-factor=${hasRoom ? 2 : 1}`);
    mayGrow = hasRoom;
  }).observe({ type: "gc" });
}
