// Puts the page into built.ts as strings, so that it reaches every runtime as an ordinary module.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "rolldown";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const read = (path) => readFileSync(here(`page/${path}`), "utf8");

const { output } = await build({
  input: here("page/main.ts"),
  platform: "browser",
  // The page shares a few constants with modules that also hold schemas, and needs none of those.
  treeshake: { moduleSideEffects: false, manualPureFunctions: ["z"] },
  output: { minify: true },
  write: false,
});

const sheets = readdirSync(here("page/styles")).sort();
const files = {
  html: read("index.html"),
  icon: read("icon.svg"),
  script: output[0].code,
  style: sheets.map((sheet) => read(`styles/${sheet}`)).join("\n"),
};
const lines = Object.entries(files).map(([name, text]) => `export const ${name}: string = ${JSON.stringify(text)};\n`);
writeFileSync(here("built.ts"), lines.join(""));
