import { readdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { posix } from "node:path";
import { expect, test } from "vitest";
import { PRODUCT } from "../../protocol/product.ts";
import { ROOT } from "../support/command.js";

const LAYERS = ["adapters", "src", "cards", "protocol"];
const layerOf = (path) => LAYERS.indexOf(path.split("/")[0]);

const files = LAYERS.flatMap((layer) =>
  readdirSync(ROOT + layer, { recursive: true }).map((file) => `${layer}/${file}`),
)
  .filter((file) => file.endsWith(".ts"))
  .map((file) => ({ file, code: readFileSync(ROOT + file, "utf8").replace(/\/\*[\s\S]*?\*\/|(?<=\s)\/\/ .*/g, "") }));
const imports = files.flatMap(({ file, code }) =>
  [...code.matchAll(/^(?:import|export|\}).* from "(.+)";|\bimport\("(.+?)"\)/gm)].map(([, fixed, lazy]) => {
    const name = fixed ?? lazy;
    return { file, target: name.startsWith(".") ? posix.join(posix.dirname(file), name) : name };
  }),
);
const isNodeOnly = (path) => path.startsWith("adapters/node/");

test("imports point down the layers, never up", () => {
  const inner = imports.filter(({ target }) => layerOf(target) >= 0);
  expect(inner.length).toBeGreaterThan(100);
  expect(inner.filter(({ file, target }) => layerOf(target) < layerOf(file))).toEqual([]);
});

test("Node stays in adapters/node", () => {
  const needsNode = (target) =>
    isBuiltin(target) || isNodeOnly(target) || /^(undici|commander|@hono\/node)/.test(target);
  expect(imports.filter(({ file, target }) => needsNode(target) && !isNodeOnly(file))).toEqual([]);
  const usesGlobals = ({ file, code }) => !isNodeOnly(file) && /\b(Buffer\.\w|process\.\w|setImmediate\()/.test(code);
  expect(files.filter(usesGlobals).map(({ file }) => file)).toEqual([]);
});

test("we name ourselves by the package's version", () => {
  expect(PRODUCT.version).toBe(JSON.parse(readFileSync(`${ROOT}package.json`, "utf8")).version);
});
