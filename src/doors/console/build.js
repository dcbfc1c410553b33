// Puts the page into built.ts as strings, so that it reaches every runtime as an ordinary module.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "rolldown";

const LIBRARIES = ["preact", "@preact/signals", "@preact/signals-core", "diff"];

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const read = (path) => readFileSync(here(`page/${path}`), "utf8");

const { output } = await build({
  input: here("page/main.tsx"),
  tsconfig: here("page/tsconfig.json"),
  platform: "browser",
  // The page shares a few constants with modules that also hold schemas, and needs none of those. Preact's
  // modules hook into each other as they load.
  treeshake: {
    moduleSideEffects: (id) => id.includes("preact"),
    manualPureFunctions: ["z", "jsonObject", "partSchema"],
  },
  output: { minify: true },
  write: false,
});

const [page] = output;
const shipped = page.moduleIds.filter((id) => page.modules[id].renderedLength > 0);
const packages = new Set(
  shipped.flatMap((id) => /node_modules\/((@[^/]+\/)?[^/]+)/.exec(id.replaceAll("\\", "/"))?.[1] ?? []),
);
const foreign = [...packages].find((name) => !LIBRARIES.includes(name));
if (foreign) throw new Error(`The console's page would ship ${foreign}. Import less, or add to manualPureFunctions.`);
const licenses = LIBRARIES.map(
  (name) => `${name}\n${readFileSync(here(`../../../node_modules/${name}/LICENSE`), "utf8")}`,
);

const sheets = readdirSync(here("page/styles")).sort();
const files = {
  html: read("index.html"),
  icon: read("icon.svg"),
  script: `${page.code}\n/*\n${licenses.join("\n")}*/\n`,
  style: sheets.map((sheet) => read(`styles/${sheet}`)).join("\n"),
};
const lines = Object.entries(files).map(([name, text]) => `export const ${name}: string = ${JSON.stringify(text)};\n`);
writeFileSync(here("built.ts"), lines.join(""));
