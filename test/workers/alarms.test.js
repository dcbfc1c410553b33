import { expect, test, vi } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { a2aCaller } from "../support/a2a-callers.js";
import { a2aClient, bearer, message, textOf } from "../support/clients.js";
import { mcpStandIn, standIn } from "../support/http.js";
import { fakeKey } from "../support/secrets.js";
import { worker } from "../support/worker.js";
import { startWorker } from "../support/worker-runtime.js";

const PATIENT = { timeout: 25_000 };

/** A gateway whose tasks report to a webhook, so that a test learns of their end without sending a request. */
async function watched(agents, limits) {
  const key = fakeKey();
  const hook = await standIn((_, response) => void response.writeHead(204).end());
  const config = { agents, limits, callers: { me: { key, allow: "*" } }, egress: { allow: "127.0.0.1" } };
  const running = await startWorker({ config });
  const client = await a2aClient(running.url, { key });
  const configuration = { returnImmediately: true, taskPushNotificationConfig: { url: hook.url } };
  const pushed = ({ id }, state) =>
    hook.requests.some(
      ({ body: { statusUpdate } }) => statusUpdate?.taskId === id && statusUpdate.status.state === state,
    );
  return {
    ...running,
    config,
    key,
    hook,
    client,
    start: (content, skill) => client.send(content, { skill, configuration }),
    reaches: (task, state) => vi.waitUntil(() => pushed(task, `TASK_STATE_${state}`), PATIENT),
  };
}

/** An agent that works until `finish()`. */
async function slowAgent(options) {
  let finish;
  const finished = new Promise((resolve) => (finish = resolve));
  const agent = await a2aAgent({
    ...options,
    async execute(turn) {
      turn.status("WORKING");
      await finished;
      turn.artifact("done");
      turn.status("COMPLETED");
    },
  });
  return { ...agent, finish };
}

const pollsOf = ({ requests }) => requests.filter(({ body }) => body?.method === "GetTask");

test("tasks outlast restarts and a bad deployment with no request, but a call that needs its connection fails", async () => {
  const agent = await slowAgent();
  const tools = await mcpStandIn({
    "tools/list": () => ({ tools: [{ name: "hang", inputSchema: { type: "object" } }] }),
    "tools/call": () => undefined,
  });
  const agents = { slow: { a2a: agent.url }, tools: { mcp: tools.url } };
  const { url, key, config, hook, logs, reaches, restart, client } = await watched(agents);
  const start = (content, skill) => client.send(content, { skill, configuration: { returnImmediately: true } });
  // More than one alarm takes on.
  const tasks = await Promise.all(Array.from({ length: 8 }, () => start("go", "slow__echo")));
  const call = await start([{ data: {} }], "tools__hang");
  const polled = () => new Set(pollsOf(agent).map(({ body }) => body.params.id)).size;
  await vi.waitUntil(() => polled() === tasks.length && tools.calls().length === 1, PATIENT);
  // Only now, since a delivery that a restart cuts off would wait out its lease.
  const caller = await a2aCaller(url, "JSONRPC 1.0", { key });
  for (const { id } of [...tasks, call]) await caller.setPush({ taskId: id, url: hook.url });

  await restart({ config: { ...config, callers: undefined } });
  await vi.waitUntil(() => logs.some(({ message }) => message.includes("Scheduled work is delayed")), PATIENT);
  await restart();
  agent.finish();
  for (const task of tasks) await reaches(task, "COMPLETED");
  await reaches(call, "FAILED");
  expect(textOf(await client.get(tasks[0].id))).toBe("done");
  expect(JSON.stringify(await client.get(call.id))).toContain("OUTCOME_UNKNOWN");
  expect([agent.messages.length, tools.calls().length]).toEqual([tasks.length, 1]);
}, 90_000);

test("a task goes on after the caller of its stream has left", async () => {
  const agent = await slowAgent({ streaming: true });
  const { url, key, hook, reaches } = await watched({ slow: { a2a: agent.url } });
  const leave = new AbortController();
  const params = { message: message("go"), configuration: { taskPushNotificationConfig: { url: hook.url } } };
  await fetch(`${url}/a2a`, {
    method: "POST",
    headers: { ...bearer(key), "content-type": "application/json", "a2a-version": "1.0" },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "SendStreamingMessage", params }),
    signal: leave.signal,
  });
  const id = await vi.waitUntil(() => hook.requests[0]?.body.statusUpdate.taskId, PATIENT);
  leave.abort();
  agent.finish();
  await reaches({ id }, "COMPLETED");
  expect(agent.canceled).toEqual([]);
});

test("alarms retry, end a task at its deadline, and clean up", async () => {
  const [agent, flaky] = [await slowAgent(), Object.assign(await worker(), { status: 503 })];
  const { start, reaches, client } = await watched(
    {
      slow: { a2a: agent.url, timeout: "2s" },
      flaky: { a2a: flaky.url, onFailure: { retries: 20, backoff: "100ms" }, health: { failures: 99 } },
    },
    { retention: "3s" },
  );
  const [late, retried] = [await start("go", "slow__echo"), await start("go", "flaky__echo")];
  await vi.waitUntil(() => flaky.seen.length >= 2, PATIENT);
  flaky.status = 200;
  await reaches(retried, "COMPLETED");
  await reaches(late, "FAILED");
  await expect.poll(() => agent.canceled, PATIENT).toHaveLength(1);
  await expect.poll(() => client.get(late.id).catch(String), PATIENT).toMatch(/no such task/);
});
