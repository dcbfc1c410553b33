import { expect, test } from "vitest";
import { gist } from "../support/a2a-callers.js";
import { adminOf } from "../support/admin.js";
import { boardOf } from "../support/board.js";
import { a2aClient, rpc, textOf } from "../support/clients.js";
import { standIn } from "../support/http.js";
import { inboxCaller, plainWorker } from "../support/inbox.js";
import { fakeKey } from "../support/secrets.js";
import { LATER, PATIENT, stateOf } from "../support/team-agents.js";
import { worker } from "../support/worker.js";
import { startCluster } from "./support/cluster.js";

const [ops, gpu] = [fakeKey(), fakeKey()];
const [broken, spare] = [Object.assign(await worker(), { status: 503 }), await worker()];
const { nodes, url } = await startCluster(
  {
    agents: {
      render: { inbox: { workers: ["gpu"] } },
      broken: { a2a: broken.url, onFailure: { then: "escalate" } },
      spare: { a2a: spare.url },
    },
    callers: { ops: { key: ops, admin: true, allow: "*" }, gpu: { key: gpu } },
    egress: { allow: ["127.0.0.1"] },
  },
  { size: 3 },
);
const boards = nodes.map((node) => boardOf(node.url, ops));
const workers = nodes.map((node) => plainWorker(node.url, "render", gpu));
const callers = nodes.map((node) => inboxCaller(node.url, "render", ops));

test("compare-and-set on three nodes loses no count, and a watch hears each version in order", async () => {
  await boards[0].put("race/count", 0);
  const watch = await boards[0].watch("?prefix=race");
  async function increment(board) {
    const read = await board.get("race/count");
    const { status } = await board.put("race/count", (await read.json()) + 1, { "if-match": read.headers.get("etag") });
    expect([200, 412]).toContain(status);
    if (status === 412) await increment(board);
  }
  await Promise.all([...boards, ...boards, ...boards].map(increment));
  expect(await boards[1].read("race/count")).toBe(9);
  expect((await watch.take(9)).map(({ version }) => version)).toEqual([2, 3, 4, 5, 6, 7, 8, 9, 10]);
});

test("a watch misses none of the keys that other nodes write at once", async () => {
  const watch = await boards[0].watch("?prefix=many");
  const keys = Array.from({ length: 30 }, (_, at) => `many/${at}`);
  await Promise.all(keys.map((key, at) => boards[at % 3].put(key, at)));
  expect((await watch.take(30)).map(({ key }) => key).sort()).toEqual(keys.sort());
});

test("work is sent on one node, claimed on a second and reported on a third", async () => {
  const claiming = workers[1].claim();
  const task = await callers[0].start("a cat");
  expect(await workers[2].report(await claiming, "completed", "=^.^=")).toEqual({ status: 200 });
  expect(textOf(await callers[1].reaches(task, "completed"))).toBe("=^.^=");
});

test("workers on every node never claim the same work", async () => {
  const tasks = await Promise.all([...callers, ...callers].map((caller) => caller.start("a dog")));
  const claims = await Promise.all([...workers, ...workers].map((each) => each.claim()));
  expect(new Set(claims.map(({ handle }) => handle)).size).toBe(6);
  for (const each of workers) expect(await each.look()).toEqual({ status: 204 });
  for (const claim of claims) await workers[0].report(claim, "completed", "woof");
  for (const task of tasks) await callers[2].reaches(task, "completed");
});

test("an escalation is listed on a second node, and of two operators who resolve it one wins", async () => {
  const admins = nodes.map((node) => adminOf(node.url, ops));
  const client = await a2aClient(nodes[0].url, { key: ops });
  const { id } = await client.send("help", { skill: "broken__echo", ...LATER });
  await expect.poll(async () => (await admins[1]("GET", "/escalations")).body.total, PATIENT).toBe(1);
  const resolve = (admin) => admin("POST", `/escalations/${id}`, { action: "reroute", to: "spare" });
  const replies = await Promise.all(admins.slice(1).map(resolve));
  expect(replies.filter(({ status }) => status === 200)).toHaveLength(1);
  await expect.poll(async () => stateOf(await client.get(id)), PATIENT).toBe("COMPLETED");
  expect(spare.seen).toEqual(["help"]);
});

test("a webhook that is set on another node than the task's is pushed to once, in order", async () => {
  const hook = await standIn(async (_, response) => void response.writeHead(204).end());
  const task = await callers[0].start("a bird");
  const headers = { "a2a-version": "1.0", authorization: `Bearer ${ops}` };
  const config = { taskId: task.id, url: hook.url };
  expect(await rpc(`${nodes[1].url}/a2a`, "CreateTaskPushNotificationConfig", config, headers)).toHaveProperty(
    "result",
  );
  const each = plainWorker(url, "render", gpu);
  await each.report(await each.claim(), "completed", "tweet");
  const gists = () => hook.requests.map(({ body }) => gist(body)).filter((one) => !one.startsWith("WORKING"));
  await expect.poll(gists, PATIENT).toEqual(["artifact tweet", "COMPLETED"]);
});
