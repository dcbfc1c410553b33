/** Keeps keys and records out of a `git add -A`, without ever hiding a file of the user's. */
import { spawnSync } from "node:child_process";
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { attempt } from "../../../protocol/errors.ts";

const OWN_FOLDER = ".waybill";
/** What may lie beside a database: its journals, its keys and their drafts, and the files of its upkeep. */
const COMPANIONS = [
  "-wal",
  "-shm",
  "-journal",
  "-rescue",
  ".keys",
  ".keys.????????-*",
  ".lock*",
  ".reserve",
  ".damaged*",
  ".rebuilt*",
];

export function ignoreStore(path: string): void {
  ignoreFile(path, COMPANIONS);
}

/**
 * Lists a file in the `.gitignore` beside it, and the files whose names add one of `suffixes` to its own. Returns
 * false if that can't be written, which is no reason to stop: the disk may be full.
 */
export function ignoreFile(path: string, suffixes: string[] = []): boolean {
  const folder = dirname(resolve(path));
  const name = basename(path).replace(/[\\*?[ ]/g, "\\$&");
  const wanted = basename(folder) === OWN_FOLDER ? ["*"] : ["", ...suffixes].map((suffix) => `/${name}${suffix}`);
  const file = join(folder, ".gitignore");
  const append = () => {
    const text = existsSync(file) ? readFileSync(file, "utf8") : "";
    const lines = text.split(/\r?\n/);
    const missing = wanted.filter((pattern) => !lines.includes(pattern));
    const lead = text === "" || text.endsWith("\n") ? "" : "\n";
    if (missing.length > 0)
      appendFileSync(file, `${lead}# Waybill keeps keys or records here.\n${missing.join("\n")}\n`);
    return true;
  };
  return attempt(append) ?? false;
}

/** A `.gitignore` does nothing for a file that git already has. */
export function isTracked(path: string): boolean {
  if (!existsSync(path) || !isInWorkTree(path)) return false;
  const args = [
    "--literal-pathspecs",
    "-c",
    "core.fsmonitor=false",
    "ls-files",
    "--error-unmatch",
    "--",
    basename(path),
  ];
  return spawnSync("git", args, { cwd: dirname(resolve(path)), stdio: "ignore" }).status === 0;
}

export function isInWorkTree(path: string): boolean {
  const folder = dirname(resolve(path));
  return existsSync(join(folder, ".git")) || (folder !== dirname(folder) && isInWorkTree(folder));
}
