/** The files that make a folder with a `waybill.yaml` a Wrangler project. */
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join, resolve } from "node:path";
import { fromJson } from "../../../../protocol/json-text/number.ts";
import { ignoreFile } from "../../store/gitignore.ts";
import { decodeText } from "../../text-encoding.ts";

const PACKAGE = "waybill-gateway";
const MAIN = "worker.js";

/** `package.json` is only added to, so it is not among these. */
export const PROJECT_FILES = ["wrangler.toml", MAIN];

interface Manifest {
  name?: string;
  private?: boolean;
  dependencies?: Record<string, string>;
  devDependencies?: Record<string, string>;
  scripts?: Record<string, string>;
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
    scripts: { dev: "wrangler dev", deploy: "wrangler deploy --secrets-file .env", ...given.scripts },
    dependencies: { ...given.dependencies, ...(!has(PACKAGE) && { [PACKAGE]: `file:${home}` }) },
    devDependencies: { ...given.devDependencies, ...(!has("wrangler") && { wrangler }) },
  };
}

function manifestAt(path: string): Manifest {
  return fromJson(decodeText(readFileSync(path), path));
}
