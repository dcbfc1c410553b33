import { expect, test } from "vitest";
import { a2aCaller } from "../support/a2a-callers.js";
import { mcpClient, textOf } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import * as team from "../support/team-agents.js";

const { finish, LATER, PATIENT, sayer, stateOf, textsOf } = team;

const agents = await team.started({
  legal: sayer("lawful"),
  finance: sayer("cheap enough"),
  writer: sayer("report"),
  broken: team.failer(),
  asker: team.asker(),
  quitter: sayer((_, turn) => turn.status(turn.isAnswer ? "FAILED" : "INPUT_REQUIRED", "Well?")),
  slow: team.puppet(),
});
const tools = await team.library();
const running = await gateway({
  agents: {
    ...team.settingsOf(agents),
    tools: { mcp: tools.url },
    single: { a2a: agents.legal.url, concurrency: 1 },
    queued: { fork: ["single", "single"] },
    panel: { fork: ["legal", "finance"], join: "writer" },
    bare: { fork: ["legal", "finance", { agent: "broken", optional: true }, { agent: "slow", when: "false" }] },
    counted: { fork: ["legal", "finance"], join: "tools/count" },
    strict: { fork: ["slow", "slow"], join: "writer" },
    race: { fork: ["slow", "slow"], wait: "first" },
    quorum: { fork: ["legal", "broken", "finance"], wait: 2, join: "writer" },
    hopeless: { fork: ["legal", "broken", "broken"], wait: 2 },
    patient: { fork: ["asker", "slow"], wait: "first" },
    twice: { fork: ["asker", "asker"] },
    photo: { fork: ["legal", "finance", "writer"], wait: "first", join: { agent: "quitter", optional: true } },
  },
});
const client = await a2aCaller(running.url, "JSONRPC 1.0");
const run = (name, more) => client.send("go", { skill: `${name}__ask`, ...more });
const heard = (agent) => textsOf(agents[agent].messages.at(-1).parts);
const resultOf = (task) => task.artifacts.flatMap(({ parts }) => textsOf(parts));
const BOTH = ["Result from legal:", "lawful", "Result from finance:", "cheap enough"];

async function reaches(id, state) {
  await expect.poll(async () => stateOf(await client.get({ id })), PATIENT).toBe(state);
  return client.get({ id });
}

/** Resolves once the asker's branch of a task has asked. */
const hasAsked = (id) =>
  expect
    .poll(async () => (await running.get(`/trails/${id}`)).handoffs.map(({ outcome }) => outcome), PATIENT)
    .toContain("TASK_STATE_INPUT_REQUIRED");

test("join gets the request and every branch's result, and its own is the fork's", async () => {
  expect(textOf(await run("panel"))).toBe("report");
  expect(heard("writer")).toEqual(["go", ...BOTH]);
  expect(heard("finance")).toEqual(["go"]);
});

test("without join the results are marked by source, through both doors", async () => {
  expect(resultOf(await run("bare"))).toEqual(BOTH);
  const mcp = await mcpClient(`${running.url}/mcp`);
  expect(textsOf((await mcp.callTool({ name: "bare__ask", arguments: { message: "go" } })).content)).toEqual(BOTH);
});

test("a branch whose agent is at its quota waits for its turn", async () => {
  expect(resultOf(await run("queued"))).toEqual(["Result from single:", "lawful", "Result from single_2:", "lawful"]);
});

test("a tool as join gets the texts of all", async () => {
  await run("counted");
  expect(tools.calls().at(-1).arguments).toEqual({ text: "lawful\ncheap enough" });
});

test.each([
  ["race", "COMPLETED"],
  ["strict", "FAILED"],
])("%s ends as %s with one branch, and cancels the other", async (name, state) => {
  const { id } = await run(name, LATER);
  const [one, other] = [await agents.slow.next(), await agents.slow.next()];
  finish(one, "mine", state);
  await reaches(id, state);
  await expect.poll(() => agents.slow.canceled, PATIENT).toContain(other.taskId);
});

test("a quorum outlasts a failure, and fails once it is out of reach", async () => {
  await run("quorum");
  expect(heard("writer")).toEqual(["go", ...BOTH]);
  const task = await run("hopeless");
  expect(stateOf(task)).toBe("FAILED");
  expect(task.status.message.parts[0].text).toMatch(/^Fewer than 2 .* Step broken(_2)? of hopeless failed: it broke/);
});

test("a question that the quorum can do without is not put to the caller", async () => {
  const { id } = await run("patient", LATER);
  await hasAsked(id);
  await agents.slow.finish("no need");
  expect(resultOf(await reaches(id, "COMPLETED"))).toEqual(["Result from slow:", "no need"]);
});

test("it is put once the quorum can't do without", async () => {
  const { id } = await run("patient", LATER);
  await hasAsked(id);
  finish(await agents.slow.next(), undefined, "FAILED");
  await reaches(id, "INPUT_REQUIRED");
  expect(resultOf(await client.send("red", { taskId: id }))).toEqual(["Result from asker:", "painted red"]);
});

test("the questions of two branches come one after the other, and each answer goes to one", async () => {
  const { id } = await run("twice");
  expect(stateOf(await client.send("red", { taskId: id }))).toBe("INPUT_REQUIRED");
  const result = resultOf(await client.send("blue", { taskId: id }));
  expect(result.filter((text) => text.startsWith("painted")).sort()).toEqual(["painted blue", "painted red"]);
});

test("a fork that runs again after a question has the same winner, however close the race", async () => {
  for (let round = 0; round < 3; round++) {
    const { id } = await run("photo");
    const winner = heard("quitter").slice(1);
    // Its join then fails, so that the fork gives the results as it has them now.
    expect(resultOf(await client.send("nothing", { taskId: id }))).toEqual(winner);
  }
});
