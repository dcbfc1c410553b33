// A Redis server of the tests' own, on loopback, which they read with redis-cli as any worker might.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { later, scratchFolder } from "../../support/cleanup.js";
import { closedPort } from "../../support/http.js";

const run = promisify(execFile);

/** It keeps nothing over a `stop` and a `start` but what SAVE wrote. `settings` can move it to TLS by `port`. */
export async function startRedis({ settings = () => [], cliArgs = [] } = {}) {
  const { port } = new URL((await closedPort()).url);
  const args = ["--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", scratchFolder(), ...settings(port)];
  let server;
  let exited;
  async function start() {
    server = spawn("redis-server", args, { stdio: ["ignore", "pipe", "inherit"] });
    exited = once(server, "exit");
    let log = "";
    const ready = new Promise((resolve) => {
      server.stdout.on("data", (chunk) => {
        log += chunk;
        if (/ready to accept connections/i.test(log)) resolve(true);
      });
    });
    if ((await Promise.race([ready, exited])) !== true) throw new Error(`Redis did not start: ${log}`);
  }
  async function stop() {
    server.kill("SIGKILL");
    await exited;
  }
  async function cli(...command) {
    const address = ["-h", "127.0.0.1", "-p", port, ...cliArgs];
    const { stdout } = await run("redis-cli", [...address, "-2", "--json", ...command], { maxBuffer: 2 ** 26 });
    return JSON.parse(stdout);
  }
  await start();
  later(stop);
  return {
    port,
    url: `redis://127.0.0.1:${port}`,
    start,
    stop,
    cli,
    read: async (stream) => (await cli("XRANGE", stream, "-", "+")).map(messageOf),
  };
}

export function messageOf([_id, fields]) {
  return Object.fromEntries(fields.flatMap((name, index) => (index % 2 ? [] : [[name, fields[index + 1]]])));
}

/** A new authority, and a certificate of its own for 127.0.0.1 that serves both ends. Each is a file, and PEM text. */
export async function certificates() {
  const folder = scratchFolder();
  const [ca, caKey, cert, key] = ["ca", "ca-key", "cert", "key"].map((name) => join(folder, `${name}.pem`));
  const request = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "1"];
  await run("openssl", [...request, "-subj", "/CN=authority", "-keyout", caKey, "-out", ca]);
  const leaf = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"];
  await run("openssl", [
    ...request,
    ...leaf,
    "-subj",
    "/CN=end",
    "-CA",
    ca,
    "-CAkey",
    caKey,
    "-keyout",
    key,
    "-out",
    cert,
  ]);
  const files = { ca, cert, key };
  const pem = Object.fromEntries(Object.entries(files).map(([name, path]) => [name, readFileSync(path, "utf8")]));
  return { files, pem };
}
