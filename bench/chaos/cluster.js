// The gateway and its three members, as processes that can be killed and started again at the same addresses.
import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const KINDS = ["streaming", "polled", "mcp"];
const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));

/** Emits a child's `message`s, each with the child that sent it. */
class Mortal extends EventEmitter {
  #args;
  #signal;
  #exit;
  child;
  ready;
  log = "";

  constructor(name, args, signal) {
    super();
    this.name = name;
    this.#args = args;
    this.#signal = signal;
  }

  async #start() {
    this.#signal.throwIfAborted();
    const stdio = ["ignore", "pipe", "pipe", ...(this.name === "gateway" ? [] : ["ipc"])];
    const child = spawn(process.execPath, this.#args, { stdio, env: {}, signal: this.#signal, killSignal: "SIGKILL" });
    this.child = child;
    this.#exit = new Promise((resolve) => child.on("error", () => {}).once("close", resolve));
    child.on("message", (message) => this.emit("message", message, child));
    child.stderr.on("data", (chunk) => (this.log = (this.log + chunk).slice(-4000)));
    await new Promise((resolve, reject) => {
      child.stdout.on("data", (chunk) => chunk.includes("is ready") && resolve());
      this.#exit.then(() => {
        const error = new Error(`The ${this.name} process ended by itself:\n${this.log}`);
        if (!child.killed) this.emit("crash", error);
        reject(this.#signal.reason ?? error);
      });
    });
  }

  /** Kills the process, if there is one, and starts it again. `ready` waits for the new one. */
  restart() {
    this.ready = this.kill().then(() => this.#start());
    return this.ready;
  }

  async kill() {
    this.child?.kill("SIGKILL");
    await this.#exit;
  }
}

/** A port below those that systems hand out, so that nobody is given it while its process is dead. */
async function freePort(taken) {
  for (let tries = 0; tries < 100; tries++) {
    const port = randomInt(12_000, 32_000);
    if (taken.includes(port)) continue;
    const server = createServer().listen(port, "127.0.0.1");
    if (!(await once(server, "listening").catch(() => undefined))) continue;
    await once(server.close(), "close");
    return port;
  }
  throw new Error("There is no free port.");
}

/** The pools `once` and `again` share the members, and differ only in `repeatable`. Aborting kills every process. */
export async function createCluster({ signal, mislabeled = false }) {
  const folder = mkdtempSync(join(tmpdir(), "waybill-chaos-"));
  const [journal, config] = [join(folder, "journal"), join(folder, "waybill.json")];
  const ports = [];
  while (ports.length <= KINDS.length) ports.push(await freePort(ports));
  const urls = ports.map((port) => `http://127.0.0.1:${port}`);

  const member = { maxConcurrent: 6, health: { interval: "1s", cooldown: "300ms" } };
  const pool = { pool: KINDS, strategy: "least-connections", onFailure: { retries: 20, backoff: "50ms" } };
  const agents = {
    ...Object.fromEntries(KINDS.map((kind, i) => [kind, { [kind === "mcp" ? "mcp" : "a2a"]: urls[i], ...member }])),
    once: { ...pool, repeatable: mislabeled },
    again: { ...pool, repeatable: true },
  };
  writeFileSync(journal, "");
  writeFileSync(config, JSON.stringify({ listen: ports.at(-1), store: `sqlite:${join(folder, "state.db")}`, agents }));

  const members = KINDS.map((kind, i) => new Mortal(kind, [path("member.js"), kind, ports[i], journal], signal));
  const gateway = new Mortal(
    "gateway",
    [path("../../dist/adapters/node/main.js"), "serve", "--config", config],
    signal,
  );
  return {
    url: urls.at(-1),
    members,
    gateway,
    async start() {
      await Promise.all(members.map((each) => each.restart()));
      await gateway.restart();
    },
    executions: () => readFileSync(journal, "utf8").split("\n").filter(Boolean).map(JSON.parse),
    async close() {
      await Promise.all([gateway, ...members].map((each) => each.kill()));
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
