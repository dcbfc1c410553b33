// A PostgreSQL server of the tests' own, on loopback. It needs no test runner, so the benchmarks use it too.
import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import pg from "pg";
import { freePort } from "../../../bench/calls/ports.js";

const DEBIAN = "/usr/lib/postgresql";
const NOBODY = 65_534;
const isRoot = process.getuid?.() === 0;

function program(name) {
  const debian = existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, "bin")) : [];
  const folder = [...process.env.PATH.split(delimiter), ...debian].find((place) => existsSync(join(place, "initdb")));
  if (!folder) throw new Error("These tests need PostgreSQL's server programs on the PATH.");
  // PostgreSQL refuses to run as root.
  const unprivileged = ["setpriv", `--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups"];
  return [...(isRoot ? unprivileged : []), join(folder, name)];
}

/** Runs one statement on a connection of its own, and gives the rows. */
export async function sql(url, text, values) {
  const client = new pg.Client(url).on("error", () => {});
  try {
    await client.connect();
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** Makes an empty database on a server, and gives its URL. */
export async function newDatabase(serverUrl) {
  const name = `test_${randomBytes(6).toString("hex")}`;
  await sql(serverUrl, `CREATE DATABASE ${name}`);
  return new URL(name, serverUrl).href;
}

/** `stop` ends it as a crash would, `start` brings it back on the same port, and `close` deletes it. */
export async function startPostgres(settings = {}) {
  const folder = mkdtempSync(join(tmpdir(), "waybill-postgres-"));
  if (isRoot) chownSync(folder, NOBODY, NOBODY);
  const [initdb, ...initArgs] = program("initdb");
  const init = ["-D", folder, "-U", "waybill", "-A", "trust", "-E", "UTF8", "--no-sync"];
  execFileSync(initdb, [...initArgs, ...init], { cwd: folder, stdio: "pipe" });

  const port = await freePort();
  const url = `postgres://waybill@127.0.0.1:${port}/postgres`;
  const all = { port, listen_addresses: "127.0.0.1", unix_socket_directories: "", ...settings };
  const [postgres, ...args] = [
    ...program("postgres"),
    "-D",
    folder,
    ...Object.entries(all).map(([key, value]) => `--${key}=${value}`),
  ];
  let server;
  let exited;
  async function start() {
    server = spawn(postgres, args, { cwd: folder, stdio: "ignore" });
    exited = once(server, "exit");
    while (!(await sql(url, "SELECT 1").catch(() => false))) {
      if (server.exitCode !== null) throw new Error(`PostgreSQL did not start in ${folder}.`);
      await setTimeout(50);
    }
  }
  async function stop() {
    server.kill("SIGQUIT");
    await exited;
  }
  await start();
  return {
    url,
    start,
    stop,
    newDatabase: () => newDatabase(url),
    close: () => stop().then(() => rmSync(folder, { recursive: true, force: true })),
  };
}
