/** Starts a server as a process of its own, and reads what it uses. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { freePort } from "./ports.js";

const PROBE = new URL("probe.js", import.meta.url).href;
/** On the project's disk, since the system's temporary folder may be memory, where a commit costs nothing. */
const SCRATCH = fileURLToPath(new URL("../../node_modules/.cache/waybill", import.meta.url));
const PATIENCE_MS = 30_000;
/** A gateway in Python compiles thousands of files at its first start. */
const START_PATIENCE_MS = 120_000;

/** Those of an interrupted run are removed at exit. Its servers end by themselves (probe.js). */
const folders = new Set();
const remove = (folder) => rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
process.on("exit", () => folders.forEach(remove));

const onNode = (args) => ({
  program: process.execPath,
  args: ["--import", PROBE, ...args],
  env: { NODE_ENV: "production" },
});

/**
 * Runs what `command({ port, folder })` gives: the arguments for this Node, or the `{ program, args, env }` of a program
 * that brings its own probe. The folder is fresh, and is the process's working directory and home; `stop` removes it.
 */
export async function startProcess(name, command) {
  if (process.platform === "win32") throw new Error("The benchmark needs process groups: run it on Linux or macOS.");
  mkdirSync(SCRATCH, { recursive: true });
  const port = await freePort();
  const folder = mkdtempSync(join(SCRATCH, "bench-"));
  folders.add(folder);
  const given = await command({ port, folder });
  const { program, args, env } = Array.isArray(given) ? onNode(given) : given;
  const startedAt = performance.now();
  const child = spawn(program, args, {
    cwd: folder,
    env: { HOME: folder, PATH: dirname(process.execPath) + delimiter + process.env.PATH, ...env },
    stdio: ["ignore", "ignore", "pipe", "ipc"],
    detached: true,
  });
  let printed = "";
  child.stderr.on("data", (chunk) => {
    printed = (printed + chunk).slice(-2000);
  });
  const exited = once(child, "exit");
  const isRunning = () => child.exitCode === null && child.signalCode === null;
  const failure = (what, cause) => new Error(`${name} ${what}\n${printed}`.trim(), { cause });

  async function ask(question, argument) {
    try {
      child.send({ question, argument }, () => {});
      const [{ answer }] = await once(child, "message", { signal: AbortSignal.timeout(PATIENCE_MS) });
      return answer;
    } catch (error) {
      throw failure(isRunning() ? "does not answer its probe." : "has ended.", error);
    }
  }

  return {
    origin: `http://127.0.0.1:${port}`,
    folder,
    startedAt,
    failure,
    /** `{ cpuMicros, peakBytes }` since the start, and from Node also `residentBytes`. */
    usage: () => ask("usage"),
    startProfile: () => ask("startProfile"),
    saveProfile: (file) => ask("saveProfile", file),
    /** Repeats `attempt` until it succeeds, as it will once the server is up. */
    async until(attempt) {
      for (const deadline = performance.now() + START_PATIENCE_MS; ; await sleep(10)) {
        try {
          return await attempt();
        } catch (error) {
          if (!isRunning()) throw failure("ended before its first answer.", error);
          if (performance.now() > deadline) throw failure(`gave no right answer: ${error.message}`, error);
        }
      }
    },
    async stop() {
      // The whole group, for the server's own children.
      if (isRunning()) process.kill(-child.pid, "SIGKILL");
      await exited;
      remove(folder);
      folders.delete(folder);
    },
  };
}
