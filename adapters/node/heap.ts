import { PerformanceObserver } from "node:perf_hooks";
import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";

/** Both halves together. Node 24 would let them grow to 128 MiB, which saves little work. */
const YOUNG_BYTES = 32 * 2 ** 20;
/** How far the old generation may outgrow what is alive in it. V8's own choice is up to 300. */
const OLD_GROWTH_PERCENT = 50;

/**
 * Trades a little collecting for much memory, and says so, unless the operator has sized the heap. V8 reads the bounds
 * of its heap before any script runs, but the factors of its growth each time that it grows, so those are what we set.
 */
export function keepHeapSmall(): boolean {
  if (/semi.space|heap.growing/.test([...process.execArgv, process.env.NODE_OPTIONS].join(" "))) return false;
  setFlagsFromString(`--heap-growing-percent=${OLD_GROWTH_PERCENT}`);
  // So little survives that sharing the work among threads costs more than the work.
  setFlagsFromString("--no-parallel-scavenge");
  // V8 would take the calls that are open at one collection for long-lived, and make all later ones in the old generation.
  setFlagsFromString("--no-allocation-site-pretenuring");
  // Optimizing undici's parser takes 50 MB, which the process never gets back.
  setFlagsFromString("--no-wasm-tier-up");
  setFlagsFromString("--no-wasm-dynamic-tiering");
  return true;
}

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
