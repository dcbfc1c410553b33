#!/usr/bin/env node

// Node's own modules come compiled, but only for V8's flags as they are now. So the largest load before we change any.
import "node:http";
import { fileURLToPath } from "node:url";
import { loadCompiled } from "./compiled.ts";
import type * as Program from "./program.ts";
import { capYoungGeneration, tuneV8 } from "./v8.ts";

/** Whoever can write here can run code as us, so it lies with the code and not in the shared temporary folder. */
const COMPILED = "../../../node_modules/.cache/waybill/compiled";
/** By then a gateway has started, and may have served its first calls. */
const WARM_MS = 1500;

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));

const serves = process.argv[2] === "serve";
const isTuned = serves && tuneV8();
const { exports: program, keep } = loadCompiled<typeof Program>(here("program.cjs"), here(COMPILED));

/** Compiled code is for one set of flags, so the cap, which changes one, waits until the code is kept. */
function settle(): void {
  keep?.();
  if (isTuned) capYoungGeneration();
}

if (!keep) settle();
else if (serves) setTimeout(settle, WARM_MS).unref();
else process.once("exit", settle);
await program.run();
