// `bundle.js [DIST]`: puts the command into one file, since loading its 600 modules one by one takes half of its start.
// The library is left as tsc wrote it.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "rolldown";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const [dist = here("dist")] = process.argv.slice(2);
const file = join(dist, "adapters/node/program.js");

const { output } = await build({
  input: here("adapters/node/program.ts"),
  platform: "node",
  resolve: {
    // On Node the SDK brings Ajv, as the default for a validator that we always give it.
    alias: {
      "@modelcontextprotocol/server/_shims": here("node_modules/@modelcontextprotocol/server/dist/shimsBrowser.mjs"),
    },
  },
  output: { file, codeSplitting: false, comments: false },
});

function licenseOf(folder) {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const files = readdirSync(folder).filter((entry) => /^(licen[cs]e|notice)/i.test(entry));
  const texts = files.map((entry) => readFileSync(join(folder, entry), "utf8"));
  return [`# ${name} ${version} (${license})`, ...texts].join("\n\n");
}

const packageOf = (id) => /^.*node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/.exec(id)?.[0] ?? [];
const packages = new Set(output[0].moduleIds.flatMap(packageOf));
writeFileSync(`${file}.LICENSES.txt`, [...packages].sort().map(licenseOf).join("\n\n"));
