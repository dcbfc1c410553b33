import { readdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { posix } from "node:path";
import { expect, test } from "vitest";
import { PRODUCT } from "../../protocol/product.ts";
import { ROOT } from "../support/command.js";

const LAYERS = ["adapters", "src", "cards", "protocol"];
/** From the top down. */
const SRC_ORDER =
  "index.ts gateway.ts wiring platform.ts doors reporting kinds dispatch agents tasks board settings.ts boundary auth config io".split(
    " ",
  );
const MAX_FILES_IN_A_FOLDER = 16;

const layerOf = (path) => LAYERS.indexOf(path.split("/")[0]);

const files = LAYERS.flatMap((layer) =>
  readdirSync(ROOT + layer, { recursive: true }).map((file) => `${layer}/${file}`),
)
  .filter((file) => /\.tsx?$/.test(file))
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

test("within src, imports point down the order of its folders, types included", () => {
  const rankOf = (path) => SRC_ORDER.indexOf(path.split("/")[1]);
  expect(readdirSync(`${ROOT}src`).sort()).toEqual(SRC_ORDER.toSorted());
  const within = imports.filter(({ file, target }) => file.startsWith("src/") && target.startsWith("src/"));
  expect(within.length).toBeGreaterThan(500);
  expect(within.filter(({ file, target }) => rankOf(target) < rankOf(file))).toEqual([]);
});

test("no files import each other in a circle", () => {
  const targets = new Map(files.map(({ file }) => [file, []]));
  for (const { file, target } of imports) targets.get(file).push(target);
  const done = new Set();
  const circlesFrom = (file, path) => {
    if (path.includes(file)) return [[...path.slice(path.indexOf(file)), file].join(" → ")];
    if (done.has(file)) return [];
    done.add(file);
    return (targets.get(file) ?? []).flatMap((target) => circlesFrom(target, [...path, file]));
  };
  expect(files.flatMap(({ file }) => circlesFrom(file, []))).toEqual([]);
});

test("a folder with many files has subfolders", () => {
  const folders = files.map(({ file }) => posix.dirname(file));
  const isCrowded = (folder) => folders.filter((other) => other === folder).length > MAX_FILES_IN_A_FOLDER;
  expect([...new Set(folders)].filter(isCrowded)).toEqual([]);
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
