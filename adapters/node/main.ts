#!/usr/bin/env node

import Module from "node:module";
import { fileURLToPath } from "node:url";

/** Node 22 added these. Where they are missing, or the folder can't be written, each start compiles anew. */
const node: typeof Module & { enableCompileCache?(folder: string): unknown; flushCompileCache?(): void } = Module;

// Whoever can write the cache can run code as us, so it lies with the code and not in the shared temporary folder.
node.enableCompileCache?.(fileURLToPath(new URL("../../../node_modules/.cache/waybill/compiled", import.meta.url)));
const { run } = await import("./program.ts");
node.flushCompileCache?.();
await run();
