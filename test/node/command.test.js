import { once } from "node:events";
import { cpSync, mkdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { expect, test, vi } from "vitest";
import { SqliteDriver } from "../../adapters/node/store/sqlite.ts";
import { a2aAgent } from "../support/a2a-agent.js";
import { scratchFolder } from "../support/cleanup.js";
import { a2aClient, mcpClient, message, textOf } from "../support/clients.js";
import { ROOT, waybill } from "../support/command.js";
import { listen } from "../support/http.js";
import { documentOf, httpApi } from "../support/http-api.js";
import { mcpServer, stdioServer } from "../support/mcp-server.js";
import { fakeKey } from "../support/secrets.js";
import { worker } from "../support/worker.js";

const ANY_PORT = ["--listen", "127.0.0.1:0"];
const agent = await a2aAgent();

test("flags do without a file, and a child gets a minimal environment", async () => {
  const { command, args } = stdioServer();
  const api = await httpApi({ "/shop.json": documentOf({ "GET /items": {} }) });
  const remote = ["--a2a", agent.url, "--mcp", `tools=${(await mcpServer()).url}`, "--openapi", `${api.url}/shop.json`];
  const flags = [...remote, "--", command, ...args];
  const run = waybill(["serve", ...ANY_PORT, ...flags], { env: { PRIVATE_SETTING: fakeKey() } });
  const url = await run.ready();
  expect(run.output.stdout).toMatch(
    /a2a +a2a +up +1 skill\n +tools +mcp +up +5 skills\n +openapi +openapi +up +1 skill\n +stdio-server +command +up/,
  );
  const client = await mcpClient(JSON.parse(/\{"mcpServers.*/.exec(run.output.stdout)[0]).mcpServers.waybill.url);
  expect((await client.callTool({ name: "stdio-server__environment" })).content[0].text).toBe("PATH");
  expect((await fetch(`${url}/readyz`)).status).toBe(200);
  expect((await run.kill("SIGTERM")).code).toBe(0);
});

test("what a caller has seen survives kill -9, under the same keys, in private files", async () => {
  const cwd = scratchFolder();
  const first = waybill(["serve", ...ANY_PORT, "--a2a", agent.url], { cwd });
  const url = await first.ready();
  const task = await (await a2aClient(url)).send("remember me");
  const jwks = await (await fetch(`${url}/.well-known/jwks.json`)).json();
  await first.kill("SIGKILL");

  const again = await waybill(["serve", ...ANY_PORT, "--a2a", agent.url], { cwd }).ready();
  expect(await (await a2aClient(again)).get(task.id)).toEqual(task);
  expect(await (await fetch(`${again}/.well-known/jwks.json`)).json()).toEqual(jwks);
  for (const file of ["state.db", "state.db.keys"]) expect(statSync(`${cwd}/.waybill/${file}`).mode & 0o077).toBe(0);
});

test("a caller that hangs up right behind its message has started its task all the same", async () => {
  const url = await waybill(["serve", ...ANY_PORT, "--a2a", agent.url]).ready();
  const { host, hostname, port } = new URL(url);
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "SendMessage", params: { message: message("bye") } });
  const head = `POST /a2a HTTP/1.1\r\nhost: ${host}\r\ncontent-type: application/json\r\ncontent-length: ${body.length}`;
  await once(connect(port, hostname).end(`${head}\r\n\r\n${body}`).resume(), "close");
  const listed = () => fetch(`${url}/a2a/tasks?A2A-Version=1.0`).then((reply) => reply.json());
  await expect
    .poll(listed, { timeout: 20_000 })
    .toMatchObject({ tasks: [{ status: { state: "TASK_STATE_COMPLETED" } }] });
});

test("a small body that comes in two chunks at once is read whole", async () => {
  const { host, hostname, port } = new URL(await waybill(["serve", ...ANY_PORT, "--a2a", agent.url]).ready());
  const chunks = ['{"jsonrpc":"2.0","id":7,', '"method":"ping"}', ""].map(
    (piece) => `${piece.length.toString(16)}\r\n${piece}\r\n`,
  );
  const head = `POST /mcp HTTP/1.1\r\nhost: ${host}\r\ncontent-type: application/json\r\nconnection: close`;
  const socket = connect(port, hostname);
  socket.write(`${head}\r\ntransfer-encoding: chunked\r\n\r\n${chunks.join("")}`);
  expect(await text(socket)).toMatch(/^HTTP\/1.1 200 .*"result":\{\}/s);
});

test("the command is one script, which needs no package but SQLite's", async () => {
  const copy = scratchFolder();
  for (const path of ["package.json", "dist/adapters/node/main.js"]) cpSync(ROOT + path, `${copy}/${path}`);
  mkdirSync(`${copy}/node_modules`);
  symlinkSync(`${ROOT}node_modules/@photostructure`, `${copy}/node_modules/@photostructure`);
  const run = waybill(["serve", ...ANY_PORT, "--a2a", agent.url], { script: `${copy}/dist/adapters/node/main.js` });
  expect(textOf(await (await a2aClient(await run.ready())).send("alone"))).toBe("alone");
});

test("keys new prints two lines that a gateway takes", async () => {
  const { stdout } = await waybill(["keys", "new"]).exit;
  expect(stdout).toMatch(/^WAYBILL_SIGNING_KEY=[\w-]+\nWAYBILL_VAULT_KEY=[\w-]+\n$/);
  const env = Object.fromEntries(stdout.split("\n", 2).map((line) => line.split("=")));
  const run = waybill(["serve", ...ANY_PORT, "--a2a", agent.url], { env });
  expect(textOf(await (await a2aClient(await run.ready())).send("signed"))).toBe("signed");
  expect(() => statSync(`${run.cwd}/.waybill/state.db.keys`)).toThrow();
});

test("a start that can't work stops with one clear message", async () => {
  const cwd = scratchFolder();
  const failure = async (flags, env) => {
    const { code, stderr } = await waybill(["serve", ...flags], { cwd, env }).exit;
    expect([code, stderr.trim().split("\n").length]).toEqual([1, 1]);
    return stderr;
  };
  const quick = ["--a2a", agent.url];
  expect(await failure([])).toContain("no waybill.yaml");
  writeFileSync(`${cwd}/waybill.yaml`, `agents:\n  a:\n    a2a: ${agent.url}\n    timout: 2m\n`);
  expect(await failure([])).toBe("waybill: waybill.yaml:4: agents.a.timout: unknown key. Did you mean timeout?\n");
  expect(await failure([...quick, "--listen", `127.0.0.1:${(await listen(() => {})).port}`])).toContain(
    "the port is in use",
  );
  expect(await failure([...quick, "--listen", "0.0.0.0:0"])).toContain("needs callers");
  expect(await failure([...quick, ...ANY_PORT, "--store", "sqlite:waybill.yaml/state.db"])).toContain("writable");
  expect(await failure([...quick, ...ANY_PORT], { WAYBILL_SIGNING_KEY: "short" })).toContain("waybill keys new");

  const driver = new SqliteDriver(`${cwd}/.waybill/state.db`);
  await driver.batch([{ sql: "INSERT INTO migrations (version) VALUES (999)" }]);
  await driver.close();
  expect(await failure([...quick, ...ANY_PORT])).toContain("version 999");
});

test("a second gateway on the same database is refused", async () => {
  const first = waybill(["serve", ...ANY_PORT, "--a2a", agent.url]);
  await first.ready();
  const { stderr } = await waybill(["serve", ...ANY_PORT, "--a2a", agent.url], { cwd: first.cwd }).exit;
  expect(stderr).toContain("Another gateway is using");
});

test("a missing program is reported by name, and the gateway serves on", async () => {
  const run = waybill(["serve", ...ANY_PORT, "--a2a", agent.url, "--", "no-such-program"]);
  expect(textOf(await (await a2aClient(`${await run.ready()}/agents/a2a`)).send("alive"))).toBe("alive");
  await vi.waitFor(() => expect(run.output.stdout).toMatch(/no-such-program +command +down .*ENOENT/));
});

test("the README's requests to the quickstart give what it prints", async () => {
  const store = ["--store", `sqlite:${scratchFolder()}/state.db`];
  const url = await waybill([...ANY_PORT, ...store], { script: `${ROOT}examples/quickstart/start.js` }).ready();
  const examples = [
    ...readFileSync(`${ROOT}README.md`, "utf8").matchAll(/localhost:8787(\S+)[^{]*-d '([^']*)'\n(.*)/g),
  ];
  expect(examples).toHaveLength(2);
  for (const [, path, body, printed] of examples) {
    const answer = await (
      await fetch(url + path, { method: "POST", headers: { "content-type": "application/json" }, body })
    ).text();
    for (const piece of printed.replace(/^# /, "").split("…")) expect(answer).toContain(piece);
  }
});

test("a stop that waits for a task says so, and a second Ctrl-C ends the wait", async () => {
  const busy = await worker();
  const cwd = scratchFolder();
  writeFileSync(`${cwd}/waybill.yaml`, `agents: { busy: { a2a: "${busy.url}" } }\nlimits: { drain: 1h }`);
  const run = waybill(["serve", ...ANY_PORT], { cwd });
  await (await a2aClient(await run.ready())).send("hold", { configuration: { returnImmediately: true } });
  run.child.kill("SIGINT");
  await vi.waitFor(() => expect(run.output.stderr).toContain("Ctrl-C again"), 10_000);
  await vi.waitUntil(() => run.child.exitCode !== null || !run.child.kill("SIGINT"), {
    timeout: 10_000,
    interval: 200,
  });
  expect((await run.exit).code).toBe(0);
});
