// Puts the page into built.ts as strings, so that it reaches every runtime as an ordinary module.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { relative } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "rolldown";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const read = (path) => readFileSync(here(`page/${path}`), "utf8");

const { output } = await build({
  input: here("page/main.ts"),
  platform: "browser",
  // The page shares a few constants with modules that also hold schemas, and needs none of those.
  treeshake: { moduleSideEffects: false, manualPureFunctions: ["z", "jsonObject", "partSchema"] },
  output: { minify: true },
  write: false,
});

const [page] = output;
const foreign = page.moduleIds.find(
  (id) => relative(here("../../.."), id).startsWith("node_modules") && page.modules[id].renderedLength > 0,
);
if (foreign) throw new Error(`The console's page would ship ${foreign}. Import less, or add to manualPureFunctions.`);

const sheets = readdirSync(here("page/styles")).sort();
const files = {
  html: read("index.html"),
  icon: read("icon.svg"),
  script: page.code,
  style: sheets.map((sheet) => read(`styles/${sheet}`)).join("\n"),
};
const lines = Object.entries(files).map(([name, text]) => `export const ${name}: string = ${JSON.stringify(text)};\n`);
writeFileSync(here("built.ts"), lines.join(""));
