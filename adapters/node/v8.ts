import { setFlagsFromString } from "node:v8";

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

/** Sets V8 up for a server, unless the operator has sized the heap. */
export function tuneV8(): void {
  if (/semi.space|heap.growing/.test([...process.execArgv, process.env.NODE_OPTIONS].join(" "))) return;
  for (const flag of FLAGS) setFlagsFromString(flag);
}
