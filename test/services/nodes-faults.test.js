import { expect, test } from "vitest";
import { later } from "../support/cleanup.js";
import { textOf } from "../support/clients.js";
import { asker, finish, LATER, PATIENT, puppet, sayer, stateOf } from "../support/team-agents.js";
import { callersOf, hear, startCluster } from "./support/cluster.js";
import { emptyDatabase } from "./support/database.js";
import { sql, startPostgres } from "./support/postgres.js";
import { relayTo } from "./support/relay.js";

const limits = { lease: "2s" };
const readiness = async ({ url }) => (await fetch(`${url}/readyz`)).status;
const epochs = async ({ store }) => (await sql(store, "SELECT epoch FROM tasks ORDER BY id")).map(({ epoch }) => epoch);
const subscriptions = ({ requests }) => requests.filter(({ body }) => body?.method === "SubscribeToTask");

/** Starts a task at a puppet, and gives it once the store has its first chunk. */
async function underWay(caller, agent, fields) {
  const task = await caller.send("go", { ...LATER, ...fields });
  const turn = await agent.next();
  turn.artifact("before ");
  await expect.poll(async () => (await caller.get(task)).artifacts, PATIENT).toBeDefined();
  return { task, turn };
}

test("at the default lease, one node takes over from a killed one within 15 s", async () => {
  const slow = await puppet();
  const cluster = await startCluster({ agents: { slow: { a2a: slow.url } } }, { size: 3, asProcesses: true });
  const [doomed, second, third] = await callersOf(cluster);
  const kept = await underWay(doomed, slow);
  const unwanted = await underWay(doomed, slow);
  const stream = await hear(second.subscribe(kept.task));

  cluster.nodes[0].kill("SIGKILL");
  const canceled = third.cancel(unwanted.task);
  await expect.poll(() => epochs(cluster), { timeout: 15_000, interval: 100 }).toEqual([2, 2]);
  expect(stateOf(await canceled)).toBe("CANCELED");
  await expect.poll(() => slow.canceled, PATIENT).toEqual([unwanted.turn.taskId]);
  kept.turn.artifact("after", { append: true });
  finish(kept.turn);
  await stream.ended;
  expect([stream.text(), stream.gists().at(-1)]).toEqual(["before after", "COMPLETED"]);
  expect([slow.messages.length, await epochs(cluster)]).toEqual([2, [2, 2]]);
}, 60_000);

test("a node that was paused sends nothing for the team that it lost, and its caller hears the end", async () => {
  const [slow, editor] = [await puppet(), await puppet()];
  const agents = { slow: { a2a: slow.url }, editor: { a2a: editor.url }, team: { pipeline: ["slow", "editor"] } };
  const cluster = await startCluster({ limits, agents }, { asProcesses: true });
  const [paused, other] = await callersOf(cluster);
  const stream = await hear(paused.stream("go", { skill: "team__ask" }));
  const turn = await slow.next();
  turn.artifact("draft");
  await expect.poll(stream.text, PATIENT).toBe("draft");

  cluster.nodes[0].kill("SIGSTOP");
  await expect.poll(() => subscriptions(slow), PATIENT).toHaveLength(1);
  // The paused node's connection has this too, when it wakes.
  finish(turn);
  const second = await editor.next();
  cluster.nodes[0].kill("SIGCONT");
  await expect.poll(() => readiness(cluster.nodes[0]), PATIENT).toBe(200);
  finish(second, "edited");
  await stream.ended;

  const [task] = (await other.list({ includeArtifacts: true })).tasks;
  expect([stream.gists().at(-1), textOf(task)]).toEqual(["COMPLETED", "edited"]);
  expect(await paused.get(task)).toEqual(await other.get(task));
  expect([slow.messages.length, editor.messages.length, slow.canceled, editor.canceled]).toEqual([1, 1, [], []]);
  expect(stateOf(await paused.send("go", { skill: "slow__echo", ...LATER }))).not.toBe("FAILED");
});

test("a node that is told to stop hands on a team at once, while it still serves a caller who waits", async () => {
  const [slow, editor] = [await puppet(), await puppet()];
  const agents = { slow: { a2a: slow.url }, editor: { a2a: editor.url }, team: { pipeline: ["slow", "editor"] } };
  const cluster = await startCluster({ agents }, { asProcesses: true });
  const [leaving, staying] = await callersOf(cluster);
  const { task, turn } = await underWay(leaving, slow, { skill: "team__ask" });
  const awaited = leaving.send("go", { skill: "slow__echo" });
  const last = await slow.next();

  cluster.nodes[0].kill("SIGTERM");
  await expect.poll(() => subscriptions(slow), PATIENT).toHaveLength(1);
  finish(turn);
  await editor.finish("edited");
  await expect.poll(async () => stateOf(await staying.get(task)), PATIENT).toBe("COMPLETED");
  finish(last, "served");
  expect([textOf(await awaited), (await cluster.nodes[0].exit).code]).toEqual(["served", 0]);
});

test("while the database is away every node refuses work, and afterwards none is taken for dead", async () => {
  const [postgres, slow] = [await startPostgres(), await puppet()];
  later(postgres.close);
  const cluster = await startCluster({ limits, agents: { slow: { a2a: slow.url } } }, { store: postgres.url });
  const [busy, idle] = await callersOf(cluster);
  const { task, turn } = await underWay(busy, slow);
  const stream = await hear(idle.subscribe(task));
  const [{ end }] = await sql(postgres.url, "SELECT MAX(expires_at) AS end FROM nodes");

  await postgres.stop();
  turn.artifact("during ", { append: true });
  for (const node of cluster.nodes) await expect.poll(() => readiness(node), PATIENT).toBe(503);
  await expect(idle.send("go")).rejects.toThrow(/store/);
  await expect.poll(Date.now, PATIENT).toBeGreaterThan(Number(end) + 500);
  await postgres.start();
  for (const node of cluster.nodes) await expect.poll(() => readiness(node), PATIENT).toBe(200);

  turn.artifact("after", { append: true });
  finish(turn);
  await stream.ended;
  expect([stream.text(), stream.gists().at(-1)]).toEqual(["before during after", "COMPLETED"]);
  expect([await epochs(cluster), slow.messages.length]).toEqual([[1], 1]);
});

test("a commit that went through although its connection broke counts once", async () => {
  const [store, agents] = [await emptyDatabase(), { asker: await asker(), writer: await sayer("written") }];
  const relay = await relayTo(store);
  const settings = { agents: { asker: { a2a: agents.asker.url }, writer: { a2a: agents.writer.url } } };
  const [caller] = await callersOf(await startCluster(settings, { size: 1, store: relay.url }));
  async function sendThroughCut(text, fields, result) {
    const message = { messageId: crypto.randomUUID(), ...fields };
    relay.cutsAt = "COMMIT";
    await expect(caller.send(text, message)).rejects.toThrow(/store/);
    const repeat = () => caller.send(text, message).then(textOf, String);
    await expect.poll(repeat, { ...PATIENT, interval: 100 }).toBe(result);
  }

  await sendThroughCut("go", { skill: "writer__echo" }, "written");
  await expect.poll(() => caller.send("paint", { skill: "asker__echo" }).then(stateOf), PATIENT).toBe("INPUT_REQUIRED");
  const [{ id }] = await sql(store, "SELECT id FROM tasks WHERE phase = 'waiting'");
  await sendThroughCut("red", { taskId: id }, "painted red");
  expect([agents.writer.messages.length, agents.asker.messages.length]).toEqual([1, 2]);
});
