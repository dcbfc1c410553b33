import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import { scratchFolder } from "../support/cleanup.js";
import { ROOT } from "../support/command.js";

/** The source that wrangler would upload for a command line, whose main module is named `name`. */
export async function build(name, ...args) {
  const out = scratchFolder();
  const command = [`${ROOT}node_modules/wrangler/bin/wrangler.js`, "deploy", ...args, "--dry-run", "--outdir", out];
  await promisify(execFile)(process.execPath, command, { cwd: ROOT });
  return readFileSync(`${out}/${name}.js`, "utf8");
}
