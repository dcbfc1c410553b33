/** The files that make a folder with a `waybill.yaml` a Wrangler project. */
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join, resolve } from "node:path";
import { WaybillError } from "../../../../protocol/errors.ts";
import { fromJson } from "../../../../protocol/json-text/number.ts";
import { ignoreFile } from "../../store/gitignore.ts";
import { decodeText } from "../../text-encoding.ts";

const PACKAGE = "waybill-gateway";
const MAIN = "worker.js";
const SCRIPTS = { dev: "wrangler dev", deploy: "wrangler deploy --secrets-file .env" };

/** `package.json` is only added to, so it is not among these. */
export const PROJECT_FILES = ["wrangler.toml", MAIN];

interface Manifest {
  name?: string;
  private?: boolean;
  dependencies?: Record<string, string>;
  devDependencies?: Record<string, string>;
  scripts?: Record<string, string>;
}

/** Wrangler would prefer another project's files to ours, and would upload every secret in its `.env`. */
export function assertOwnFolder(config: string): void {
  const at = (name: string) => join(dirname(config), name);
  const isOurs = existsSync(at(MAIN)) && readFileSync(at(MAIN), "utf8").includes(`"${PACKAGE}/workers"`);
  if (isOurs) return;
  const files = [
    ...PROJECT_FILES,
    "wrangler.json",
    "wrangler.jsonc",
    ".dev.vars",
    ...(existsSync(config) ? [] : [".env"]),
  ];
  const { scripts = {} } = existsSync(at("package.json")) ? manifestAt(at("package.json")) : {};
  const [sign] = [
    ...files.filter((name) => existsSync(at(name))),
    ...Object.keys(SCRIPTS).flatMap((name) => (name in scripts ? `the script ${name}` : [])),
  ];
  if (!sign) return;
  const mend = "Run this in a new folder, or see docs/workers.md for the gateway in a Worker of your own.";
  throw new WaybillError("CONFLICT", `This folder is another project's: it has ${sign}. ${mend}`);
}

export function writeWorkersProject(config: string): void {
  const folder = dirname(resolve(config));
  // The package's own `wrangler.toml` is the one that is tested, and lies beside its `dist`.
  const home = dirname(dirname(createRequire(import.meta.url).resolve(`${PACKAGE}/schema.json`)));
  const name =
    basename(folder)
      .toLowerCase()
      .match(/[a-z\d]+/g)
      ?.join("-")
      .slice(0, 50)
      .replace(/-$/, "") ?? "waybill";
  writeFileSync(
    join(folder, "wrangler.toml"),
    wranglerSettings(readFileSync(join(home, "wrangler.toml"), "utf8"), name),
  );
  writeFileSync(join(folder, MAIN), workerFor(basename(config)));

  const path = join(folder, "package.json");
  const given = existsSync(path) ? manifestAt(path) : { name, private: true };
  writeFileSync(path, `${JSON.stringify(withNeeds(given, home), undefined, 2)}\n`);
  for (const generated of [".wrangler", "node_modules"]) ignoreFile(join(folder, generated));
}

function wranglerSettings(template: string, name: string): string {
  const settings = template
    .slice(template.search(/^name = /m))
    .replace(/^name = .*/m, `name = "${name}"`)
    .replace(
      /^main = .*/m,
      `main = "${MAIN}"\nrules = [{ type = "Text", globs = ["**/*.yaml", "**/*.yml"], fallthrough = true }]`,
    );
  return `# \`npm run deploy\` uploads ${MAIN} with the configuration, and .env as its secrets.\n\n${settings}`;
}

function workerFor(config: string): string {
  return `import { createWorker } from "${PACKAGE}/workers";
import config from ${JSON.stringify(`./${config}`)};

const { fetch, WaybillObject } = createWorker({ config });

export { WaybillObject };
export default { fetch };
`;
}

/** A project that doesn't name the package yet gets this very copy, since no registry has it. */
function withNeeds(given: Manifest, home: string): Manifest {
  const has = (name: string) => name in { ...given.dependencies, ...given.devDependencies };
  const { wrangler = "4" } = manifestAt(join(home, "package.json")).devDependencies ?? {};
  return {
    ...given,
    scripts: { ...SCRIPTS, ...given.scripts },
    dependencies: { ...given.dependencies, ...(!has(PACKAGE) && { [PACKAGE]: `file:${home}` }) },
    devDependencies: { ...given.devDependencies, ...(!has("wrangler") && { wrangler }) },
  };
}

function manifestAt(path: string): Manifest {
  return fromJson(decodeText(readFileSync(path), path));
}
