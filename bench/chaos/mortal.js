// A process that can be killed, and started again at the same address.
import { spawn } from "node:child_process";
import { EventEmitter } from "node:events";

/** Emits a child's `message`s, each with the child that sent it. */
export class Mortal extends EventEmitter {
  #args;
  #signal;
  #env;
  #exit;
  child;
  ready;
  log = "";

  constructor(name, args, { signal, env = {} }) {
    super();
    this.name = name;
    this.#args = args;
    this.#signal = signal;
    this.#env = env;
  }

  async #start() {
    this.#signal.throwIfAborted();
    const stdio = ["ignore", "pipe", "pipe", ...(this.name === "gateway" ? [] : ["ipc"])];
    const options = { stdio, env: this.#env, signal: this.#signal, killSignal: "SIGKILL" };
    const child = spawn(process.execPath, this.#args, options);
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
