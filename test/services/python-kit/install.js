/** Builds the kit's wheel, and installs it outside the checkout. */
import { execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { scratchFolder } from "../../support/cleanup.js";
import { ROOT } from "../../support/command.js";
import { pypiPackages, uv } from "../../support/on-demand.js";
import { start } from "../frameworks/programs.js";
import { pypiProgram } from "../transparency/launch.js";

const run = promisify(execFile);

export const KIT = `${ROOT}kits/python`;

const TOOLS = {
  hatchling: "1.33.0",
  mypy: "2.5.0",
  pytest: "9.2.0",
  ruff: "0.17.8",
  "types-protobuf": "7.37.0.20261227",
};

function packagesOf(venv) {
  const [python] = readdirSync(join(venv, "lib"));
  return join(venv, "lib", python, "site-packages");
}

/** `bare` starts a Python that has only what the wheel requires, and `full` one with the SDKs and the tools too. */
export async function installKit() {
  const [tools, sdks, installer] = await Promise.all([pypiPackages(TOOLS), pypiProgram("python"), uv()]);
  const [dist, venv, alone] = [scratchFolder(), scratchFolder(), scratchFolder()];
  await run(join(tools, "bin", "hatchling"), ["build", "--target", "wheel", "--directory", dist], { cwd: KIT });
  const wheel = join(dist, readdirSync(dist)[0]);
  const python = join(venv, "bin", "python");
  const install = ["pip", "install", "--quiet", "--no-cache", "--only-binary=:all:", "--python", python, wheel];
  await run("python3", ["-m", "venv", "--without-pip", venv]);
  await run(installer, install);
  await run(installer, [...install, "--no-deps", "--target", alone]);

  const PYTHONPATH = [sdks.env.PYTHONPATH, alone, packagesOf(tools)].join(delimiter);
  return {
    files: readdirSync(join(packagesOf(venv), "waybill")),
    ruff: (args, options) => start(join(tools, "bin", "ruff"), [...args, "--no-cache"], options),
    bare: (args, options) => start(python, args, options),
    full: (args, { cwd, env } = {}) => start(sdks.command, args, { cwd, env: { ...sdks.env, PYTHONPATH, ...env } }),
  };
}
