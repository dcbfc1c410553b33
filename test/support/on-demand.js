/** Tools that few tests need, installed on first use and outside our dependencies. */
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const run = promisify(execFile);
const CACHE = fileURLToPath(new URL("../../node_modules/.cache/waybill", import.meta.url));

/** The folder that `install(folder)` has filled. An install that was cut short is done again. */
async function cached(name, install) {
  const folder = join(CACHE, name.replace(/[^\w.-]+/g, "_"));
  const finished = join(folder, ".installed");
  if (existsSync(finished)) return folder;
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(CACHE, { recursive: true });
  await install(folder);
  writeFileSync(finished, "");
  return folder;
}

/** The folder of an npm package at an exact version. */
export async function npmPackage(name, version) {
  const spec = `${name}@${version}`;
  const folder = await cached(spec, (prefix) => {
    mkdirSync(prefix);
    writeFileSync(join(prefix, "package.json"), "{}");
    return run("npm", ["install", "--prefix", prefix, "--ignore-scripts", "--no-audit", "--no-fund", spec]);
  });
  return join(folder, "node_modules", name);
}

/** The `bin` folder of a conda-forge package, such as `nodejs=24`. `otherwise` tells how to do without micromamba. */
export async function condaPackage(spec, otherwise) {
  const folder = await cached(spec, async (prefix) => {
    await run("micromamba", ["create", "--yes", "--quiet", "--prefix", prefix, "-c", "conda-forge", spec]).catch(
      (error) => {
        throw error.code === "ENOENT"
          ? new Error(`This test needs ${spec}. Install micromamba, or ${otherwise}.`)
          : error;
      },
    );
  });
  return join(folder, "bin");
}

/** The path of a Node that is version 22 or later. */
export async function recentNode() {
  if (Number.parseInt(process.versions.node, 10) >= 22) return process.execPath;
  if (process.env.WAYBILL_TEST_NODE) return process.env.WAYBILL_TEST_NODE;
  return join(await condaPackage("nodejs=24", "name Node 22 or later in WAYBILL_TEST_NODE"), "node");
}
