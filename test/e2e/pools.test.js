import { expect, test, vi } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { a2aClient, bearer, mcpClient, message, textOf } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { postJson } from "../support/http.js";
import { mcpServer } from "../support/mcp-server.js";
import { fakeKey } from "../support/secrets.js";
import { worker } from "../support/worker.js";

const PATIENT = { timeout: 15_000 };
const LATER = { configuration: { returnImmediately: true } };
const memberOf = (task) => task.metadata["waybill/route"].member;

async function pool(members, settings = {}, more = {}) {
  const agents = Object.fromEntries(
    Object.entries(members).map(([name, { url, settings }]) => [name, { a2a: url, ...settings }]),
  );
  const running = await gateway({
    agents: { ...agents, pool: { pool: Object.keys(members), ...settings } },
    default: "pool",
    ...more,
  });
  return { ...running, client: await a2aClient(running.url) };
}

test("weighted members get their shares, evenly spread", async () => {
  const { client } = await pool({ a: await worker({ weight: 3 }), b: await worker() }, { strategy: "weighted" });
  let order = "";
  for (let n = 0; n < 8; n++) order += memberOf(await client.send("go"));
  expect(order).toBe("aabaaaba");
});

test("a health.interval beyond what a timer takes is a long wait, and not none", async () => {
  const [rare, often] = await Promise.all([a2aAgent(), a2aAgent()]);
  const checked = ({ url }, interval) => ({ url, settings: { health: { interval } } });
  await pool({ rare: checked(rare, "365d"), often: checked(often, "20ms") });
  await vi.waitUntil(() => often.requests.length > 5, PATIENT);
  expect(rare.requests).toHaveLength(1);
});

test("least-connections spares the member that is busy", async () => {
  const { client } = await pool({ a: await worker(), b: await worker() }, { strategy: "least-connections" });
  await client.send("hold", LATER);
  for (let n = 0; n < 3; n++) expect(memberOf(await client.send("go"))).toBe("b");
});

test("members may be of any kind, and pools nest", async () => {
  const agents = {
    agent: { a2a: (await a2aAgent()).url },
    server: { mcp: (await mcpServer()).url, include: "echo" },
    inner: { pool: ["server"] },
    outer: { pool: ["agent", "inner"] },
  };
  const { url } = await gateway({ agents, default: "outer" });
  const client = await a2aClient(url);
  const tasks = [await client.send("one"), await client.send("two")];
  expect(tasks.map((task) => [memberOf(task), textOf(task)])).toEqual([
    ["agent", "one"],
    ["server", "two"],
  ]);
  const mcp = await mcpClient(`${url}/mcp`);
  for (const text of ["three", "four"])
    expect((await mcp.callTool({ name: "outer__echo", arguments: { message: text } })).content[0].text).toBe(text);
});

test("maxConcurrent holds through the pool and beside it, and what waits goes by priority", async () => {
  const a = await worker({ maxConcurrent: 1 });
  const { client } = await pool({ a }, {}, { limits: { aging: "1h" } });
  await client.send("hold", { skill: "a__echo", ...LATER });
  for (const priority of [0, -1, 5, 1]) {
    const { status } = await client.send(`p${priority}`, { metadata: { "waybill/priority": priority }, ...LATER });
    expect(status.state).toBe("TASK_STATE_SUBMITTED");
  }
  await a.release();
  await expect.poll(() => a.seen, PATIENT).toEqual(["hold", "p5", "p1", "p0", "p-1"]);
  expect(a.mostAtOnce).toBe(1);
});

test("low priority ages to the front, and a caller's priority is capped", async () => {
  const [a, key] = [await worker({ maxConcurrent: 1 }), fakeKey()];
  const order = async (more) => {
    const client = await a2aClient((await pool({ a }, {}, more)).url, { key });
    a.seen.length = 0;
    await client.send("hold", LATER);
    const { status } = await client.send("old", LATER);
    await vi.waitUntil(() => Date.now() > Date.parse(status.timestamp) + 20);
    await client.send("urgent", { metadata: { "waybill/priority": 9 }, ...LATER });
    await a.release();
    await expect.poll(() => a.seen.length, PATIENT).toBe(3);
    return a.seen.slice(1);
  };
  expect(await order({ limits: { aging: "1ms" } })).toEqual(["old", "urgent"]);
  expect(await order({ limits: { aging: "1h" }, callers: { me: { key, allow: ["*"], maxPriority: 0 } } })).toEqual([
    "old",
    "urgent",
  ]);
  expect(await order({ limits: { aging: "1h" } })).toEqual(["urgent", "old"]);
});

test("a full queue refuses with Retry-After and leaves no task, and a canceled task makes room", async () => {
  const { client, url } = await pool({ a: await worker({ maxConcurrent: 1 }) }, {}, { limits: { queue: 1 } });
  await client.send("hold", LATER);
  const waiting = await client.send("waits", LATER);
  const post = (path, method, params) => postJson(url + path, { jsonrpc: "2.0", id: 1, method, params }, bearer());
  const refusals = [
    await post("/a2a", "SendMessage", { message: message("refused") }),
    await post("/mcp", "tools/call", { name: "pool__echo", arguments: { message: "refused" } }),
  ];
  for (const response of refusals) {
    expect([response.status, response.headers.get("retry-after")]).toEqual([503, "1"]);
    expect((await response.json()).error.message).toContain("limits.queue");
  }
  expect((await (await post("/a2a", "ListTasks", {})).json()).result.totalSize).toBe(2);
  await post("/a2a", "CancelTask", { id: waiting.id });
  expect((await client.send("fits", LATER)).status.state).toBe("TASK_STATE_SUBMITTED");
});

test("a context waits for its own member, and moves only when that one is gone", async () => {
  const members = { a: await worker({ maxConcurrent: 1 }), b: await worker() };
  const { client } = await pool(members);
  const { contextId } = await client.send("hold", LATER);
  const next = client.send("next", { contextId });
  expect(memberOf(await client.send("other"))).toBe("b");
  await members.a.release();
  expect(memberOf(await next)).toBe("a");
  members.a.close();
  await vi.waitFor(async () => expect(textOf(await client.send("moved", { contextId }))).toBe("moved"), PATIENT);
});

test("with one of three members refusing connections, callers see no errors, and it rejoins when it is back", async () => {
  const members = { a: await worker(), b: await worker(), c: await worker() };
  const { client } = await pool(members);
  members.b.close();
  // Until our idle connection to it is seen to be closed, a send over it has an unknown fate.
  await client.send("warm", { skill: "b__echo" });
  const tasks = await Promise.all(Array.from({ length: 30 }, (_, n) => client.send(`n${n}`)));
  expect(tasks.map(textOf)).toEqual(tasks.map((_, n) => `n${n}`));
  await worker({}, members.b.port);
  await expect.poll(async () => memberOf(await client.send("back")), PATIENT).toBe("b");
});

test("the breaker takes out a member that looks healthy and fails its work, and a trial brings it back", async () => {
  const run = async (cooldown) => {
    const members = { a: await worker(), b: await worker({ health: { failures: 2, cooldown } }) };
    const { client } = await pool(members);
    members.b.status = 500;
    const tasks = [];
    for (let n = 0; n < 10; n++) tasks.push(await client.send("go"));
    return { client, members, failed: tasks.filter(({ status }) => status.state === "TASK_STATE_FAILED").length };
  };
  expect((await run("1h")).failed).toBe(2);
  const { client, members } = await run("100ms");
  members.b.status = 200;
  await expect
    .poll(async () => (await client.send("go")).artifacts && members.b.seen.at(-1) === "go" && members.b.done, PATIENT)
    .toBeGreaterThan(0);
});
