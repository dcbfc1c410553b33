import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { work } from "../../protocol/inbox/index.ts";
import { parseConfig } from "../../src/config/parse.ts";
import { later, scratchFolder } from "../support/cleanup.js";
import { textOf } from "../support/clients.js";
import { waybill } from "../support/command.js";
import { inboxCaller, plainWorker } from "../support/inbox.js";
import { nodeGateway } from "../support/node-gateway.js";
import { fakeGitHubToken, fakeKey } from "../support/secrets.js";
import { eventually } from "../support/tool-tasks.js";

test("after kill -9 a worker finishes its job, and each acknowledged task is done once", async () => {
  const cwd = scratchFolder();
  const serve = (listen) => {
    const agents = { render: { inbox: {}, repeatable: false } };
    writeFileSync(`${cwd}/waybill.yaml`, JSON.stringify({ listen, agents }));
    return waybill(["serve"], { cwd });
  };
  const first = serve("127.0.0.1:0");
  const url = await first.ready();
  const caller = inboxCaller(url, "render");
  const [done, errors, stop] = [[], [], new AbortController()];
  const options = { url, agent: "render", signal: stop.signal, onError: (error) => errors.push(error) };
  const working = work(options, async ({ text }) => {
    done.push(text);
    await first.exit;
    return text.toUpperCase();
  });
  later(() => working);
  later(() => stop.abort());

  const tasks = [await caller.start("a")];
  await eventually(() => expect(done).toEqual(["a"]));
  tasks.push(await caller.start("b"), await caller.start("c"));
  await first.kill("SIGKILL");
  await eventually(() => expect(errors).not.toEqual([]));
  await serve(new URL(url).host).ready();
  const ended = await Promise.all(tasks.map((task) => caller.reaches(task, "completed")));
  expect(ended.map(textOf)).toEqual(["A", "B", "C"]);
  expect(done).toEqual(["a", "b", "c"]);
});

test("no secret that passes through an inbox can be read in the store's files", async () => {
  const allow = [{ skill: "create", arguments: ["/password"], result: ["/apiKey"] }];
  const agents = { accounts: { inbox: { skills: ["create"] }, boundary: { allow } } };
  const { url, directory } = await nodeGateway({ agents });
  const [caller, worker] = [inboxCaller(url, "accounts"), plainWorker(url, "accounts")];
  const [password, apiKey, token] = [fakeKey(), fakeKey(), fakeGitHubToken()];
  const task = await caller.start([{ data: { password } }], { skill: "create" });
  const claim = await worker.claim();
  expect(claim.parts).toEqual([{ data: { password } }]);
  await worker.report(claim, "working", `Using ${password} and ${token}`);
  await worker.post(`leases/${claim.lease}`, { state: "TASK_STATE_COMPLETED", parts: [{ data: { apiKey } }] });
  expect((await caller.reaches(task, "completed")).artifacts[0].parts).toEqual([{ data: { apiKey } }]);

  const files = readdirSync(`${directory}/.waybill`).filter((name) => /\.db(-wal)?$/.test(name));
  const stored = files.map((name) => readFileSync(`${directory}/.waybill/${name}`, "latin1")).join();
  expect([claim.lease, password, apiKey, token].filter((text) => stored.includes(text))).toEqual([claim.lease]);
});

test("a worker that is no caller is refused at start", () => {
  const settings = { agents: { render: { inbox: { workers: ["gpu"] } } }, callers: { ann: { key: fakeKey() } } };
  expect(() => parseConfig(settings)).toThrow(/no caller is named gpu/);
});
