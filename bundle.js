// `bundle.js [DIST]`: puts the command into one file, since loading its 600 modules one by one takes half of its start.
// The library is left as tsc wrote it. Beside it go the JSON Schema and the OpenAPI document.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build } from "rolldown";
import { parseAst } from "rolldown/parseAst";
import { Visitor } from "rolldown/utils";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const [dist = here("dist")] = process.argv.slice(2);
const dir = join(dist, "adapters/node");

/** Undici's entry runs all of it, from mocks to WebSockets. The build fails if we import more than this. */
const UNDICI = `
  export { default as Agent } from ${JSON.stringify(here("node_modules/undici/lib/dispatcher/agent.js"))};
  export { default as buildConnector } from ${JSON.stringify(here("node_modules/undici/lib/core/connect.js"))};
`;
/** On Node the SDK brings Ajv, as the default for a validator that we always give it. */
const SDK_SHIMS = here("node_modules/@modelcontextprotocol/server/dist/shimsBrowser.mjs");

/** Few need these drivers, so they load on demand, from their own packages. */
const DRIVERS = ["@redis/client", "kafkajs", "kafkajs/src/network/requestQueue/index.js", "pg"];

/**
 * Node 20 gives `{ ...a, b }` a new hidden class each time, so whatever reads the object misses its caches. A spread that
 * is not the first is spared that, and `...null` adds nothing. This saves a fifth of a call's CPU there, and none on 24.
 */
function withoutLeadingSpreads(code) {
  const starts = [];
  const ObjectExpression = ({ properties: [first] }) => first?.type === "SpreadElement" && starts.push(first.start);
  new Visitor({ ObjectExpression }).visit(parseAst(code));
  return [0, ...starts.sort((a, b) => a - b)].map((start, at) => code.slice(start, starts[at])).join("...null, ");
}

const { output } = await build({
  input: here("adapters/node/main.ts"),
  platform: "node",
  // A native addon can't be bundled.
  external: ["@photostructure/sqlite"],
  resolve: { alias: { "@modelcontextprotocol/server/_shims": SDK_SHIMS } },
  plugins: [
    {
      name: "narrow-undici",
      resolveId: (id) => (id === "undici" ? "\0undici" : null),
      load: (id) => (id === "\0undici" ? UNDICI : null),
    },
    {
      // An external import would be moved to the top of the file. A `require` stays where it is.
      name: "late-drivers",
      resolveId: (id, importer) =>
        DRIVERS.includes(id) ? (importer.startsWith("\0") ? { id, external: true } : `\0driver:${id}`) : null,
      load: (id) =>
        id.startsWith("\0driver:") ? `module.exports = require("${id.slice("\0driver:".length)}");` : null,
    },
  ],
  // The script takes the place of the `main.js` that tsc wrote. What is imported on demand is still run on demand.
  output: { file: join(dir, "main.js"), charset: "ascii", codeSplitting: false, comments: false },
});

writeFileSync(join(dir, "main.js"), withoutLeadingSpreads(output[0].code));

const built = (path) => import(pathToFileURL(join(dist, path)).href);
const publish = (name, content) => writeFileSync(join(dist, name), `${JSON.stringify(content, undefined, 2)}\n`);
publish("waybill.schema.json", (await built("src/config/json-schema.js")).configJsonSchema());
const { ROUTE_GROUPS } = await built("src/doors/routes.js");
publish("openapi.json", (await built("src/doors/openapi/document.js")).openApiDocument(ROUTE_GROUPS));

function licenseOf(folder) {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const files = readdirSync(folder).filter((entry) => /^(licen[cs]e|notice)/i.test(entry));
  const texts = files.map((entry) => readFileSync(join(folder, entry), "utf8"));
  return [`# ${name} ${version} (${license})`, ...texts].join("\n\n");
}

const packageOf = (id) => /^.*node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/.exec(id)?.[0] ?? [];
const packages = new Set(output.flatMap(({ moduleIds }) => moduleIds).flatMap(packageOf));
writeFileSync(join(dir, "program-licenses.txt"), [...packages].sort().map(licenseOf).join("\n\n"));
