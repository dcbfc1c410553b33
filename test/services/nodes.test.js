import { describe, expect, test } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { a2aCaller, gist } from "../support/a2a-callers.js";
import { textOf } from "../support/clients.js";
import { standIn } from "../support/http.js";
import { mcpServer } from "../support/mcp-server.js";
import { calling, cast } from "../support/model-agents.js";
import { registerTalkingTools } from "../support/talking-tools.js";
import { asker, finish, LATER, PATIENT, puppet, sayer, started, stateOf } from "../support/team-agents.js";
import { callersOf, hear, startCluster } from "./support/cluster.js";
import { sql } from "./support/postgres.js";

const agents = await started({ slow: puppet(), asker: asker(), writer: sayer("written") });
const seen = [];
const legacy = await mcpServer({ era: "legacy", register: (server) => registerTalkingTools(server, "legacy", seen) });
const child = { command: process.execPath, args: [`${import.meta.dirname}/../support/talking-server.js`, "legacy"] };
const { model, play } = await cast();
const settings = {
  egress: { allow: ["127.0.0.1"] },
  limits: { tokens: 100_000 },
  agents: {
    slow: { a2a: agents.slow.url },
    asker: { a2a: agents.asker.url },
    writer: { a2a: agents.writer.url },
    rerouted: { a2a: agents.slow.url, onFailure: { then: { reroute: "writer" } } },
    legacy: { mcp: legacy.url },
    team: { pipeline: ["asker", "slow"] },
    lead: { model: model("lead"), tools: ["asker"] },
  },
};
const cluster = await startCluster(settings, { size: 3 });
const [one, two, three] = await callersOf(cluster);
const to = (agent, more) => ({ skill: `${agent}__echo`, ...more });
const reaches = (caller, { id }, state) =>
  expect.poll(async () => stateOf(await caller.get({ id })), PATIENT).toBe(state);

test("a stream on any node has every chunk once and in order, each question, and the end", async () => {
  const { id } = await one.send("go", to("slow", LATER));
  const turn = await agents.slow.next();
  const streams = await Promise.all([one, two, three].map((caller) => hear(caller.subscribe({ id }))));
  const numbers = Array.from({ length: 600 }, (_, number) => `${number} `);
  for (const [at, text] of numbers.entries()) turn.artifact(text, { append: at > 0 });
  turn.status("INPUT_REQUIRED", "More?");
  turn.end();
  for (const { text, gists } of streams) {
    await expect.poll(() => gists().at(-1), PATIENT).toBe("INPUT_REQUIRED More?");
    expect(text()).toBe(numbers.join(""));
  }

  const again = await hear(one.subscribe({ id }));
  const answered = three.send("yes", { taskId: id });
  const next = await agents.slow.next();
  next.artifact("end", { append: true });
  finish(next);
  expect(textOf(await answered)).toBe(`${numbers.join("")}end`);
  await again.ended;
  expect([again.text(), again.gists().at(-1)]).toEqual([`${numbers.join("")}end`, "COMPLETED"]);
  expect((await two.list({})).tasks.map((task) => task.id)).toContain(id);
});

test("a stream on another node follows what was decided about a failure", async () => {
  const { id } = await one.send("go", to("rerouted", LATER));
  const turn = await agents.slow.next();
  const stream = await hear(two.subscribe({ id }));
  finish(turn, undefined, "FAILED");
  await stream.ended;
  expect(stream.gists().slice(-2)).toEqual(["artifact written", "COMPLETED"]);
});

test("another node sets a running task's push target and cancels it, and each is carried out once", async () => {
  const hook = await standIn(() => ({}));
  const task = await one.send("go", to("slow", LATER));
  const turn = await agents.slow.next();
  turn.status("WORKING", "reading");
  await expect.poll(async () => (await two.get(task)).status.message, PATIENT).toBeDefined();
  await two.setPush({ taskId: task.id, url: hook.url });
  const cancels = await Promise.allSettled([two.cancel(task), three.cancel(task)]);
  expect(cancels.map(({ value }) => value && stateOf(value)).sort()).toEqual(["CANCELED", undefined]);
  await expect.poll(() => sql(cluster.store, "SELECT lane FROM jobs"), PATIENT).toEqual([]);
  expect(hook.requests.map(({ body }) => gist(body))).toEqual(["CANCELED"]);
  await expect.poll(() => agents.slow.canceled.filter((id) => id === turn.taskId), PATIENT).toHaveLength(1);
});

test("of the answers that race on three nodes, the agent gets one", async () => {
  for (let round = 0; round < 5; round++) {
    const { id } = await one.send("paint", to("asker"));
    const before = agents.asker.messages.length;
    const answers = [one, two, three].map((caller, at) => caller.send(`colour ${at}`, { taskId: id }));
    const taken = (await Promise.allSettled(answers)).flatMap(({ value }) => value ?? []);
    const heard = agents.asker.messages.slice(before).map(({ parts }) => `painted ${parts[0].text}`);
    expect([taken.map(textOf), heard.length]).toEqual([heard, 1]);
  }
});

test("a messageId that races on three nodes gets one task", async () => {
  const before = agents.writer.messages.length;
  for (let round = 0; round < 5; round++) {
    const fields = to("writer", { messageId: crypto.randomUUID() });
    const tasks = await Promise.all([one, two, three].map((caller) => caller.send("go", fields)));
    expect(tasks.map((task) => [task.id, textOf(task)])).toEqual(Array(3).fill([tasks[0].id, "written"]));
  }
  expect(agents.writer.messages).toHaveLength(before + 5);
});

test("a team goes on at the node that takes its answer, and a third cancels it with its step", async () => {
  const task = await one.send("go", { skill: "team__ask" });
  expect(stateOf(task)).toBe("INPUT_REQUIRED");
  await two.send("red", { taskId: task.id, ...LATER });
  const turn = await agents.slow.next();
  expect(JSON.stringify(turn.message.parts)).toContain("painted red");
  await three.cancel(task);
  await expect.poll(() => agents.slow.canceled, PATIENT).toContain(turn.taskId);
});

test("a model agent goes on at another node without asking its model again", async () => {
  const chats = play("lead", calling(["asker__echo", { message: "paint" }]), "done");
  const { id } = await one.send("go", { skill: "lead__ask" });
  expect(textOf(await two.send("blue", { taskId: id }))).toBe("done");
  expect(chats).toHaveLength(2);
});

describe("a call that one node holds open", () => {
  const paint = (caller, agent) => caller.send([{ data: {} }], { skill: `${agent}__paint` });

  test("is answered and canceled through another", async () => {
    const { id } = await paint(one, "legacy");
    expect(stateOf(await two.send("green", { taskId: id }))).toBe("INPUT_REQUIRED");
    expect(textOf(await three.send("blue", { taskId: id }))).toContain('"colour":"blue"');
    await two.cancel(await paint(one, "legacy"));
    await expect.poll(() => seen, PATIENT).toContain("paint stopped");
  });

  test("is answered at its own child process, and fails as after a restart once that node is gone", async () => {
    const pair = await startCluster({ agents: { child } });
    const [first, second] = await callersOf(pair);
    const answer = (task) => second.send("red", { taskId: task.id });
    expect(textOf(await answer(await paint(first, "child")))).toContain('"colour":"red"');
    const asked = await paint(first, "child");
    await pair.nodes[0].close();
    expect((await answer(asked)).metadata["waybill/error"]).toEqual({ code: "OUTCOME_UNKNOWN", reason: "CALL_LOST" });
  });
});

test("a node that shuts down hands on its running task, its retry and its push, long before a lease is over", async () => {
  const [slow, hook] = [await puppet(), await standIn((_, response) => void response.writeHead(status).end())];
  let status = 503;
  const flaky = await a2aAgent({ execute: (turn) => turn.status(status === 503 ? "FAILED" : "COMPLETED") });
  const onFailure = { retries: 100, backoff: "200ms" };
  const pair = await startCluster({
    egress: settings.egress,
    limits: { lease: "10m" },
    agents: { slow: { a2a: slow.url }, flaky: { a2a: flaky.url, repeatable: true, onFailure } },
  });
  const [first, second] = await callersOf(pair);
  const configuration = { returnImmediately: true, taskPushNotificationConfig: { url: hook.url } };
  const running = await first.send("go", to("slow", { configuration }));
  const retried = await first.send("go", to("flaky", LATER));
  const turn = await slow.next();
  const stream = await hear(second.subscribe(running));
  turn.artifact("before ");
  await expect.poll(() => [stream.text(), hook.requests.length > 0], PATIENT).toEqual(["before ", true]);

  await pair.nodes[0].close();
  status = 204;
  turn.artifact("after", { append: true });
  finish(turn);
  await stream.ended;
  expect([stream.gists().at(-1), textOf(await second.get(running))]).toEqual(["COMPLETED", "before after"]);
  await reaches(second, retried, "COMPLETED");
  await expect.poll(() => gist(hook.requests.at(-1).body), PATIENT).toBe("COMPLETED");
  expect(slow.messages).toHaveLength(1);
});

test("behind a proxy with no stickiness, a conversation is one", async () => {
  const { url } = await startCluster({ agents: { asker: settings.agents.asker } }, { isHidden: true });
  const caller = await a2aCaller(url, "HTTP+JSON 1.0");
  const { id } = await caller.send("paint");
  expect(textOf(await caller.send("red", { taskId: id }))).toBe("painted red");
  expect(stateOf(await caller.get({ id }))).toBe("COMPLETED");
});
