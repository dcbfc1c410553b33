#!/usr/bin/env node

// Node brings its own modules compiled, but only for V8's flags as they are now. This one loads the largest.
import "node:http";
import { fileURLToPath } from "node:url";
import { loadCompiled } from "./compiled.ts";
import { capYoungGeneration, keepHeapSmall } from "./heap.ts";
import type * as Program from "./program.ts";

/** By then a gateway has started, and may have served its first calls. */
const WARM_MS = 1500;

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));

const isTuned = process.argv[2] === "serve" && keepHeapSmall();
// Whoever can write the cache can run code as us, so it lies with the code and not in the shared temporary folder.
const { exports, keep } = loadCompiled<typeof Program>(
  here("program.cjs"),
  here("../../../node_modules/.cache/waybill/compiled"),
);

// Compiled code is for one set of flags, so the flag that changes with the heap waits until the code is kept.
const settle = () => {
  keep?.();
  if (isTuned) capYoungGeneration();
};
if (!keep) settle();
else if (process.argv[2] === "serve") setTimeout(settle, WARM_MS).unref();
else process.once("exit", keep);
await exports.run();
