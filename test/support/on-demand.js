/** Tools that few tests need, installed on first use and outside our dependencies. */
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { readlink } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const run = promisify(execFile);
const CACHE = fileURLToPath(new URL("../../node_modules/.cache/waybill", import.meta.url));
const UV_VERSION = "0.14.0";
const MAVEN_PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1";

const digestOf = (versions) => createHash("sha256").update(JSON.stringify(versions)).digest("hex").slice(0, 12);

function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return error.code !== "ESRCH";
  }
}

/** Waits until no other live process holds the lock, and takes it. The lock is a link to its holder's id. */
async function lock(path) {
  for (;;) {
    try {
      return symlinkSync(String(process.pid), path);
    } catch (error) {
      if (error.code !== "EEXIST") throw error;
    }
    const holder = await readlink(path).catch(() => undefined);
    if (holder && !isRunning(Number(holder))) rmSync(path, { force: true });
    else await setTimeout(200);
  }
}

/**
 * The folder that `install(folder)` has filled. Test files that need it at once share one install, and one that was
 * cut short is done again.
 */
export async function cached(name, install) {
  const folder = join(CACHE, name.replace(/[^\w.-]+/g, "_"));
  const finished = join(folder, ".installed");
  mkdirSync(CACHE, { recursive: true });
  await lock(`${folder}.lock`);
  try {
    if (existsSync(finished)) return folder;
    rmSync(folder, { recursive: true, force: true });
    await install(folder);
    writeFileSync(finished, "");
    return folder;
  } finally {
    rmSync(`${folder}.lock`, { force: true });
  }
}

async function npmInstall(name, dependencies, flags = []) {
  const folder = await cached(name, (prefix) => {
    mkdirSync(prefix);
    writeFileSync(join(prefix, "package.json"), JSON.stringify({ dependencies }));
    return run("npm", ["install", "--prefix", prefix, "--ignore-scripts", "--no-audit", "--no-fund", ...flags]);
  });
  return join(folder, "node_modules");
}

/** The folder of an npm package at an exact version. */
export async function npmPackage(name, version) {
  return join(await npmInstall(`${name}@${version}`, { [name]: version }), name);
}

/** One `node_modules` folder for `dependencies` at exact versions. Their peers and optional extras are left out. */
export function npmPackages(dependencies) {
  return npmInstall(`packages-${digestOf(dependencies)}`, dependencies, ["--omit=optional", "--legacy-peer-deps"]);
}

/** The paths of some files of an npm package that is too large to unpack whole. */
export async function npmFiles(spec, ...paths) {
  const folder = await cached(`${spec}-${digestOf(paths)}`, async (cwd) => {
    mkdirSync(cwd);
    const archive = (await run("npm", ["pack", "--silent", "--pack-destination", cwd, spec], { cwd })).stdout.trim();
    await run("tar", ["--extract", "--occurrence", "--file", archive, ...paths.map((path) => `package/${path}`)], {
      cwd,
    });
    rmSync(join(cwd, archive));
  });
  return paths.map((path) => join(folder, "package", path));
}

/** uv fills an environment in a fraction of pip's time. */
export async function uv() {
  const folder = await cached(`uv-${UV_VERSION}`, async (prefix) => {
    const flags = ["--quiet", "--disable-pip-version-check", "--no-compile", "--only-binary=:all:"];
    await run("python3", ["-m", "venv", prefix]);
    await run(join(prefix, "bin", "pip"), ["install", ...flags, `uv==${UV_VERSION}`]);
  });
  return join(folder, "bin", "uv");
}

/**
 * The folder of one virtual environment for PyPI `packages` at exact versions. All but `fromSource` are wheels.
 * `python` is the path of an interpreter other than the machine's.
 */
export function pypiPackages(packages, { fromSource = [], python } = {}) {
  return cached(`pypi-${digestOf(python ? [packages, python] : packages)}`, async (prefix) => {
    const requirements = Object.entries(packages).map(([name, version]) => `${name}==${version}`);
    const flags = ["--quiet", "--no-cache", "--only-binary=:all:", "--python", join(prefix, "bin", "python")];
    await run(python ?? "python3", ["-m", "venv", "--without-pip", prefix]);
    const built = fromSource.map((name) => `--no-binary=${name}`);
    await run(await uv(), ["pip", "install", ...flags, ...built, ...requirements]);
  });
}

/**
 * The `bin` folder of conda-forge packages, such as `nodejs=24`, parted by spaces. `otherwise` tells how to do
 * without micromamba.
 */
export async function condaPackage(specs, otherwise) {
  const folder = await cached(specs, async (prefix) => {
    const flags = ["--yes", "--quiet", "--no-pyc", "--override-channels", "--channel", "conda-forge"];
    await run("micromamba", ["create", ...flags, "--prefix", prefix, ...specs.split(" ")]).catch((error) => {
      throw error.code === "ENOENT"
        ? new Error(`This test needs ${specs}. Install micromamba, or ${otherwise}.`)
        : error;
    });
  });
  return join(folder, "bin");
}

/** Runs a goal of Maven's dependency plugin in the folder `download`, which is also its repository. */
function maven(goal, flags, { coordinates, download }) {
  const args = [`${MAVEN_PLUGIN}:${goal}`, "--batch-mode", "--quiet", `-Dmaven.repo.local=${download}`, ...flags];
  return run("mvn", args, { cwd: download }).catch((error) => {
    throw error.code === "ENOENT" ? new Error(`This test needs ${coordinates}. Install Maven and Java.`) : error;
  });
}

/** The folder into which a program's `tar.gz` from Maven Central is unpacked. */
export function mavenArchive(coordinates) {
  return cached(coordinates, async (prefix) => {
    const download = join(prefix, ".download");
    mkdirSync(download, { recursive: true });
    await maven("get", [`-Dartifact=${coordinates}:tar.gz`, "-Dtransitive=false"], { coordinates, download });
    const [group, name, version] = coordinates.split(":");
    const archive = join(download, ...group.split("."), name, version, `${name}-${version}.tar.gz`);
    await run("tar", ["--extract", "--strip-components=1", "--file", archive, "--directory", prefix]);
    rmSync(download, { recursive: true });
  });
}

/** The class path of a Java library from Maven Central, with all that it needs to run. */
export async function mavenClassPath(coordinates) {
  const folder = await cached(coordinates, async (prefix) => {
    const [group, name, version] = coordinates.split(":");
    const named = (id) => `<groupId>${group}</groupId><artifactId>${id}</artifactId><version>${version}</version>`;
    const dependencies = `<dependencies><dependency>${named(name)}</dependency></dependencies>`;
    const download = join(prefix, ".download");
    mkdirSync(download, { recursive: true });
    const project = `<project><modelVersion>4.0.0</modelVersion>${named("class-path")}${dependencies}</project>`;
    writeFileSync(join(download, "pom.xml"), project);
    await maven("copy-dependencies", [`-DoutputDirectory=${prefix}`], { coordinates, download });
    rmSync(download, { recursive: true });
  });
  return join(folder, "*");
}

/** The path of a Node that is version 22 or later. */
export async function recentNode() {
  if (Number.parseInt(process.versions.node, 10) >= 22) return process.execPath;
  if (process.env.WAYBILL_TEST_NODE) return process.env.WAYBILL_TEST_NODE;
  return join(await condaPackage("nodejs=24", "name Node 22 or later in WAYBILL_TEST_NODE"), "node");
}
