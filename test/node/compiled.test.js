import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadCompiled } from "../../adapters/node/compiled.ts";
import { scratchFolder } from "../support/cleanup.js";

/** A program whose code has been kept, and a way to start it again. */
function keptProgram() {
  const scratch = scratchFolder();
  const [file, folder] = [join(scratch, "program.cjs"), join(scratch, "compiled")];
  const write = (word) =>
    writeFileSync(file, `exports.say = () => "${word} " + require("node:path").basename(__filename);`);
  const start = () => {
    const { exports, keep } = loadCompiled(file, folder);
    const said = exports.say();
    keep?.();
    return [said, keep ? "compiled" : "kept"];
  };
  write("one");
  expect(start()).toEqual(["one program.cjs", "compiled"]);
  return { file, write, start, cache: join(folder, readdirSync(folder)[0]) };
}

test("a second start runs the code that the first kept", () => {
  expect(keptProgram().start()).toEqual(["one program.cjs", "kept"]);
});

test("code is not run for another source, even one of the same length", () => {
  const { write, start } = keptProgram();
  write("two");
  expect([start(), start()]).toEqual([
    ["two program.cjs", "compiled"],
    ["two program.cjs", "kept"],
  ]);
});

test.each([
  ["empty", () => ""],
  ["cut short", (code) => code.subarray(0, code.length >> 1)],
  ["changed", (code) => code.fill(7, code.length - 40, code.length - 20)],
])("a cache that is %s is made anew", (_, damage) => {
  const { start, cache } = keptProgram();
  writeFileSync(cache, damage(readFileSync(cache)));
  expect([start()[1], start()[1]]).toEqual(["compiled", "kept"]);
});

test("where the cache can't be written, the program runs all the same", () => {
  const { file } = keptProgram();
  const { exports, keep } = loadCompiled(file, join(file, "below a file"));
  expect([exports.say(), keep]).toEqual(["one program.cjs", undefined]);
});
