import { decodeJwt } from "jose";
import { expect, test } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { a2aClient, mcpClient, textOf } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { mcpStandIn } from "../support/http.js";
import { worker } from "../support/worker.js";

const PATIENT = { timeout: 15_000 };
const codeOf = (task) => task.metadata["waybill/error"]?.code;

async function setUp(settings, faults, more) {
  const [main, spare] = [Object.assign(await worker(), faults), await worker()];
  const running = await gateway({
    agents: { main: { a2a: main.url, ...settings }, spare: { a2a: spare.url } },
    default: "main",
    ...more,
  });
  const trail = async ({ id }) => (await running.get(`/trails/${id}`)).handoffs;
  return { ...running, main, spare, trail, client: await a2aClient(running.url) };
}

test("work that never began is retried under the same messageId, each try a link of the trail", async () => {
  const { main, client, trail } = await setUp({ onFailure: { retries: 50, backoff: "5ms" } }, { status: 503 });
  const sending = client.send("go");
  await expect.poll(() => main.seen.length, PATIENT).toBeGreaterThan(1);
  main.status = 200;
  const task = await sending;
  expect([textOf(task), codeOf(task), new Set(main.messages.map(({ messageId }) => messageId)).size]).toEqual([
    "go",
    undefined,
    1,
  ]);
  const handoffs = await trail(task);
  expect(handoffs.map(({ outcome }) => outcome)).toEqual([
    ...main.seen.slice(1).map(() => "TASK_STATE_FAILED"),
    "TASK_STATE_COMPLETED",
  ]);
  expect(new Set(handoffs.map(({ handle }) => decodeJwt(handle).exp)).size).toBe(1);
});

test("a retry waits for as long as a busy agent asks, and none is made if that would pass the deadline", async () => {
  const calledAt = [];
  const server = await mcpStandIn({
    "tools/list": () => ({ tools: [{ name: "work", inputSchema: { type: "object" } }] }),
    "tools/call"({ arguments: { wait } }, response) {
      if (calledAt.push(Date.now()) === 2) return { content: [] };
      response.writeHead(429, { "retry-after": wait }).end();
    },
  });
  const { url } = await gateway({ agents: { busy: { mcp: server.url, onFailure: { retries: 5, backoff: "1ms" } } } });
  const client = await mcpClient(`${url}/agents/busy/mcp`);
  expect((await client.callTool({ name: "work", arguments: { wait: "1" } })).isError).toBeFalsy();
  expect(calledAt[1] - calledAt[0]).toBeGreaterThanOrEqual(990);
  expect((await client.callTool({ name: "work", arguments: { wait: "86400" } })).isError).toBe(true);
  expect(calledAt).toHaveLength(3);
});

test.each([
  [{ status: 500 }, false, { tries: 1, rerouted: false }],
  [{ status: 500 }, true, { tries: 3, rerouted: true }],
  [{ status: 503 }, false, { tries: 3, rerouted: true }],
  [{ state: "TASK_STATE_FAILED" }, false, { tries: 1, rerouted: true }],
  [{ state: "TASK_STATE_FAILED" }, true, { tries: 3, rerouted: true }],
])("what may have run is not repeated: %j, repeatable %s", async (faults, repeatable, expected) => {
  const onFailure = { retries: 2, backoff: "1ms", then: { reroute: "spare" } };
  const { main, spare, client } = await setUp({ repeatable, onFailure }, faults);
  const task = await client.send("go", { skill: "main__echo" });
  expect({ tries: main.seen.length, rerouted: spare.seen.length === 1 }).toEqual(expected);
  if (!expected.rerouted) return expect(codeOf(task)).toBe("OUTCOME_UNKNOWN");
  expect([textOf(task), task.metadata["waybill/route"]]).toEqual([
    "go",
    { agent: "spare", skill: "echo", by: "reroute", from: "main" },
  ]);
});

test("one deadline covers all tries, and a reroute has its own", async () => {
  const onFailure = { retries: 100, backoff: "1ms", then: { reroute: "spare/echo" } };
  const { main, spare, client } = await setUp({ timeout: "1s", repeatable: true, onFailure });
  const sending = client.send("hold");
  await spare.release();
  expect([textOf(await sending), main.seen.length]).toEqual(["hold", 1]);
});

test("a silent try is given up and retried, and the agent is told to stop", async () => {
  const agent = await a2aAgent({
    streaming: true,
    async execute(turn) {
      turn.artifact(agent.messages.length === 1 ? "half a draft" : "whole", {
        artifactId: `try-${agent.messages.length}`,
      });
      if (agent.messages.length === 1) await new Promise((resolve) => turn.signal.addEventListener("abort", resolve));
      else turn.status("COMPLETED");
    },
  });
  const { url } = await gateway({
    agents: { a: { a2a: agent.url, idleTimeout: "2s", repeatable: true, onFailure: { retries: 1 } } },
  });
  expect(textOf(await (await a2aClient(url)).send("go"))).toBe("whole");
  await expect.poll(() => agent.canceled.length, PATIENT).toBe(1);
});

test("continue records the failure and completes", async () => {
  const { client, trail } = await setUp({ onFailure: { then: "continue" } }, { status: 500 });
  const task = await client.send("go");
  expect([task.status.state, codeOf(task), (await trail(task))[0].outcome]).toEqual([
    "TASK_STATE_COMPLETED",
    "OUTCOME_UNKNOWN",
    "TASK_STATE_FAILED",
  ]);
});

test("agents that reroute to each other don't do so for ever", async () => {
  const [a, b] = [Object.assign(await worker(), { status: 503 }), Object.assign(await worker(), { status: 503 })];
  const to = (name) => ({ then: { reroute: name } });
  const { url } = await gateway({
    agents: { a: { a2a: a.url, onFailure: to("b") }, b: { a2a: b.url, onFailure: to("a") } },
    default: "a",
  });
  expect([codeOf(await (await a2aClient(url)).send("go")), a.seen, b.seen]).toEqual([
    "AGENT_UNREACHABLE",
    ["go"],
    ["go"],
  ]);
});

test("an answer that its agent can no longer take goes elsewhere with the whole conversation", async () => {
  const [asker, spare] = [
    await a2aAgent({ execute: (turn) => turn.status(turn.isAnswer ? "FAILED" : "INPUT_REQUIRED", "Which?") }),
    await worker(),
  ];
  const onFailure = { then: { reroute: "spare" } };
  const client = await a2aClient(
    (await gateway({ agents: { asker: { a2a: asker.url, onFailure }, spare: { a2a: spare.url } }, default: "asker" }))
      .url,
  );
  const { id } = await client.send("Paint it.");
  expect(textOf(await client.send("Red.", { taskId: id }))).toBe("Paint it. Which? Red.");
});

test("a task whose agent stays out of reach fails with a code", async () => {
  const agent = await a2aAgent({
    async execute(turn) {
      turn.status("WORKING", "begun");
      await new Promise(() => {});
    },
  });
  const client = await a2aClient(
    (await gateway({ agents: { a: { a2a: agent.url } }, limits: { reconnect: "300ms" } })).url,
  );
  const { id } = await client.send("go", { configuration: { returnImmediately: true } });
  await expect.poll(async () => (await client.get(id)).status.message?.parts[0].text, PATIENT).toBe("begun");
  agent.close();
  await expect.poll(async () => codeOf(await client.get(id)), PATIENT).toBe("OUTCOME_UNKNOWN");
});
