import { expect, test } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { a2aCaller, DIALECTS, gist, puppetAgent } from "../support/a2a-callers.js";
import { rpc, textOf } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { standIn } from "../support/http.js";
import { fakeKey } from "../support/secrets.js";

const PATIENT = { timeout: 20_000 };
const ECHOED = ["WORKING", "artifact hi", "COMPLETED"];

/** A webhook that answers with `status(request)`. `gists()` sums up all that it was sent. */
async function receiver(status = () => 204, headers = {}) {
  const hook = await standIn(
    async (request, response) => void response.writeHead(await status(request), headers).end(),
  );
  return { ...hook, gists: () => hook.requests.map(({ body }) => gist(body)) };
}

async function setUp({ dialect = DIALECTS[0], agent, limits } = {}) {
  const peer = agent ?? (await a2aAgent());
  const running = await gateway({ agents: { a: { a2a: peer.url } }, limits, egress: { allow: ["127.0.0.1"] } });
  const caller = await a2aCaller(running.url, dialect);
  const sendWith = (taskPushNotificationConfig, configuration) =>
    caller.send("hi", { configuration: { taskPushNotificationConfig, ...configuration } });
  return { ...running, peer, caller, sendWith };
}

test.each(DIALECTS.slice(0, 2))(
  "%s: updates are pushed in order, with credentials that go nowhere else",
  async (dialect) => {
    const hook = await receiver();
    const { sendWith, peer, logs, get } = await setUp({ dialect });
    const [token, credentials] = [fakeKey(), fakeKey()];
    const task = await sendWith({ url: `${hook.url}/in?a=1`, token, authentication: { scheme: "Basic", credentials } });
    await expect.poll(hook.gists, PATIENT).toEqual(ECHOED);
    expect(hook.requests[2]).toMatchObject({
      url: "/in?a=1",
      headers: {
        "content-type": "application/a2a+json",
        "x-a2a-notification-token": token,
        authorization: `Basic ${credentials}`,
      },
      body: { statusUpdate: { taskId: task.id, contextId: task.contextId } },
    });
    const elsewhere = JSON.stringify([task, peer.requests, logs, await get(`/trails/${task.id}`)]);
    for (const secret of [token, credentials, "/in?a=1"]) expect(elsewhere).not.toContain(secret);
  },
);

test("a target that 0.3 registered gets the task in 0.3's shape, and its end once", async () => {
  const hook = await receiver();
  const { id } = await (await setUp({ dialect: "JSONRPC 0.3" })).sendWith({ url: hook.url });
  await expect.poll(() => hook.requests.at(-1)?.body.status.state, PATIENT).toBe("completed");
  const { body } = hook.requests.at(-1);
  expect([body.kind, body.id, textOf(body)]).toEqual(["task", id, "hi"]);
  expect(hook.requests.filter(({ body }) => body.status.state !== "working")).toHaveLength(1);
});

test.each(DIALECTS)("%s: configs are set, replaced, read, bounded and deleted", async (dialect) => {
  const { caller } = await setUp({ dialect, limits: { pushTargets: 2 } });
  const { url } = await receiver();
  const taskId = (await caller.send("hi")).id;
  const first = await caller.setPush({ taskId, url });
  await caller.setPush({ taskId, id: "b", url });
  const authentication = { scheme: "Bearer", credentials: fakeKey() };
  const second = await caller.setPush({ taskId, id: "b", url, token: "t", authentication });
  expect(second).toEqual({ taskId, id: "b", url, token: "t", authentication: { scheme: "Bearer" } });
  expect(await caller.getPush({ taskId, id: first.id })).toEqual(first);
  expect((await caller.listPush({ taskId })).configs).toEqual([first, second]);
  await expect(caller.setPush({ taskId, id: "c", url })).rejects.toThrow(/limits.pushTargets/);

  await caller.deletePush({ taskId, id: "b" });
  await caller.deletePush({ taskId, id: "b" });
  await expect(caller.getPush({ taskId, id: "b" })).rejects.toThrow(/no such push config/);
});

test("a config that can't be used is refused before any task exists", async () => {
  const { sendWith, peer } = await setUp();
  const { url } = await receiver();
  await expect(sendWith({ url: "/relative" })).rejects.toThrow(/http or https/);
  await expect(sendWith({ url: url.replace("http", "ftp") })).rejects.toThrow(/http or https/);
  await expect(sendWith({ url: url.replace("//", "//me@") })).rejects.toThrow(/login/);
  await expect(sendWith({ url, token: "two\nlines" })).rejects.toThrow(/token/);
  expect(peer.messages).toEqual([]);
});

test("a refused delivery is tried again after a restart, and the rest wait behind it", async () => {
  let isUp = false;
  const taken = [];
  const hook = await receiver(({ body }) => (isUp && taken.push(gist(body)) ? 200 : 503));
  const { sendWith, restart } = await setUp();
  await sendWith({ url: hook.url });
  await expect.poll(() => hook.gists().slice(0, 2), PATIENT).toEqual(["WORKING", "WORKING"]);
  await restart();
  isUp = true;
  await expect.poll(() => taken.at(-1), PATIENT).toBe("COMPLETED");
  // An attempt that the restart cut short may have arrived all the same.
  expect([...new Set(taken)]).toEqual(ECHOED);
});

test("a redirect is not followed, and each update is given up after limits.pushAttempts", async () => {
  const elsewhere = await receiver();
  const hook = await receiver(() => 307, { location: elsewhere.url });
  await (await setUp({ limits: { pushAttempts: 2 } })).sendWith({ url: hook.url });
  await expect.poll(hook.gists, PATIENT).toEqual(ECHOED.flatMap((update) => [update, update]));
  expect(elsewhere.requests).toEqual([]);
});

test("a stuck target holds up no other, and once removed gets nothing of what was waiting", async () => {
  let unstick;
  const unstuck = new Promise((resolve) => (unstick = resolve));
  const [stuck, quick] = [await receiver(() => unstuck), await receiver()];
  const agent = await puppetAgent();
  const { caller, sendWith } = await setUp({ agent });
  const { id: taskId } = await sendWith({ id: "stuck", url: stuck.url }, { returnImmediately: true });
  await caller.setPush({ taskId, url: quick.url });
  const turn = await agent.next();
  turn.artifact("one");
  await expect.poll(() => [stuck.gists(), quick.gists()], PATIENT).toEqual([["WORKING"], ["artifact one"]]);

  await caller.deletePush({ taskId, id: "stuck" });
  unstick(204);
  turn.artifact("two", { append: true });
  turn.status("COMPLETED");
  await expect.poll(quick.gists, PATIENT).toEqual(["artifact one", "artifact two", "COMPLETED"]);
  expect(stuck.gists()).toEqual(["WORKING"]);
});

test("a target that comes after the end, alone or with a repeated message, hears of the end", async () => {
  const [late, repeated] = [await receiver(), await receiver()];
  const { caller, url, peer } = await setUp();
  const messageId = crypto.randomUUID();
  const { id } = await caller.send("hi", { messageId });
  await rpc(`${url}/a2a`, "CreateTaskPushNotificationConfig", { taskId: id, url: late.url });
  await caller.send("hi", { messageId, configuration: { taskPushNotificationConfig: { url: repeated.url } } });
  await expect.poll(() => [late.gists(), repeated.gists()], PATIENT).toEqual([["COMPLETED"], ["COMPLETED"]]);
  expect(peer.messages).toHaveLength(1);
});

test("a target on a private address is refused unless egress.allow lists it", async () => {
  const [hook, peer] = [await receiver(), await a2aAgent()];
  const caller = await a2aCaller((await gateway({ agents: { a: { a2a: peer.url } } })).url, DIALECTS[0]);
  await expect(caller.send("hi", { configuration: { taskPushNotificationConfig: { url: hook.url } } })).rejects.toThrow(
    /egress.allow/,
  );
  expect([hook.requests, peer.messages]).toEqual([[], []]);
});

test("a task that gets a webhook after its end is still counted once", async () => {
  const { url, caller, get } = await setUp();
  const { id: taskId } = await caller.send("hi");
  const set = await rpc(`${url}/a2a`, "CreateTaskPushNotificationConfig", { taskId, url: (await receiver()).url });
  expect(set.result.taskId).toBe(taskId);
  expect((await get("/a2a/tasks?A2A-Version=1.0")).totalSize).toBe(1);
});
