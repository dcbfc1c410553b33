#!/usr/bin/env node
import { run } from "./program.ts";
import { tuneV8 } from "./v8.ts";

if (process.argv[2] === "serve") tuneV8();
await run();
