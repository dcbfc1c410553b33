import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { scratchFolder } from "../support/cleanup.js";
import { message, textOf } from "../support/clients.js";
import { waybill } from "../support/command.js";
import { mcpStandIn, postJson } from "../support/http.js";
import { mcpServer } from "../support/mcp-server.js";
import { registerTalkingTools, say } from "../support/talking-tools.js";
import { codeOf, eventually, stateOf } from "../support/tool-tasks.js";
import { worker } from "../support/worker.js";

const SERVER = fileURLToPath(new URL("../support/talking-server.js", import.meta.url));
const WORK = () => ({ tools: [{ name: "work", inputSchema: { type: "object" } }] });
const NO_ARGUMENTS = [{ data: {} }];

function gate() {
  let open;
  return { opened: new Promise((resolve) => (open = resolve)), open };
}

/** Runs the command. With the `cwd` of an earlier run, it goes on with that run's store. */
async function serve(settings, cwd = scratchFolder()) {
  writeFileSync(`${cwd}/waybill.yaml`, JSON.stringify({ listen: "127.0.0.1:0", ...settings }));
  const run = waybill(["serve"], { cwd });
  const url = await run.ready();
  const post = (agent, method, params) =>
    postJson(`${url}/agents/${agent}/a2a`, { jsonrpc: "2.0", id: 1, method, params });
  const request = async (agent, method, params) => {
    const { result, error } = await (await post(agent, method, params)).json();
    expect(error).toBeUndefined();
    return { agent, ...(result.task ?? result) };
  };
  const send = (agent, content, fields, configuration) =>
    request(agent, "SendMessage", { message: message(content, fields), configuration });
  const get = ({ agent, id }) => request(agent, "GetTask", { id });
  return {
    ...run,
    url,
    post,
    send,
    get,
    start: (agent, content, fields) => send(agent, content, fields, { returnImmediately: true }),
    answer: ({ agent, id }, content) => send(agent, content, { taskId: id }),
    cancel: ({ agent, id }) => request(agent, "CancelTask", { id }),
    completed: (task) =>
      eventually(async () => {
        const now = await get(task);
        expect(stateOf(now)).toBe("completed");
        return now;
      }),
    /** Resolves once the gateway has stored what the agent said of a task, and so can find it again. */
    heard: (task) => eventually(async () => expect((await get(task)).status.message).toBeDefined()),
  };
}

/** An A2A agent that asks when told "ask", and otherwise echoes once its gate is open. */
async function gatedAgent() {
  const { opened, open } = gate();
  const load = { now: 0, most: 0 };
  const agent = await a2aAgent({
    streaming: true,
    async execute(turn) {
      if (turn.message.parts[0].text === "ask") return turn.status("INPUT_REQUIRED", "What?");
      load.most = Math.max(load.most, ++load.now);
      turn.status("WORKING", "At it.");
      if (!turn.isAnswer) await opened;
      await new Promise((resolve) => setTimeout(resolve, 20));
      load.now--;
      turn.artifact(turn.message.parts);
      turn.status("COMPLETED");
    },
  });
  return { ...agent, open, load };
}

/** A stand-in for an MCP server whose calls last only as long as their connection. */
async function gatedServer() {
  const { opened, open } = gate();
  const server = await mcpStandIn({ "tools/list": WORK, "tools/call": () => opened.then(() => say("worked")) });
  return { ...server, open, called: (times) => eventually(() => expect(server.calls()).toHaveLength(times)) };
}

describe("after kill -9", () => {
  test("running work is found again, queued work runs within maxConcurrent, and a delayed retry goes on", async () => {
    const [agent, flaky] = [await gatedAgent(), Object.assign(await worker(), { status: 503 })];
    const theirs = { taskId: "theirs", status: "working", pollIntervalMs: 10 };
    const capabilities = { tools: {}, extensions: { "io.modelcontextprotocol/tasks": {} } };
    const server = await mcpStandIn({
      "server/discover": () => ({ supportedVersions: ["2026-07-28"], capabilities }),
      "tools/list": WORK,
      "tools/call": () => ({ resultType: "task", ...theirs }),
      "tasks/get": () => theirs,
    });
    const agents = {
      agent: { a2a: agent.url, maxConcurrent: 2 },
      tools: { mcp: server.url },
      flaky: { a2a: flaky.url, onFailure: { retries: 20, backoff: "2s" } },
    };
    const first = await serve({ agents });
    const words = [..."abcdef"];
    const tasks = [];
    for (const word of words) tasks.push(await first.start("agent", word));
    const [call, retried] = [await first.start("tools", NO_ARGUMENTS), await first.start("flaky", "again")];
    await Promise.all(tasks.slice(0, 2).map(first.heard));
    await eventually(() => expect(server.requests.at(-1).body.method).toBe("tasks/get"));
    // Just after a try, so that the kill falls in the pause before the next.
    await eventually(async () => {
      const { handoffs } = await (await fetch(`${first.url}/trails/${retried.id}`)).json();
      expect(handoffs.at(-1).outcome).toBe("TASK_STATE_FAILED");
      expect(Date.now() - new Date(handoffs.at(-1).endedAt)).toBeLessThan(500);
    });
    await first.kill("SIGKILL");

    flaky.status = 200;
    const second = await serve({ agents }, first.cwd);
    expect(agent.messages).toHaveLength(2);
    agent.open();
    Object.assign(theirs, { status: "completed", result: say("found") });
    const done = await Promise.all([...tasks, call, retried].map(second.completed));
    expect(done.map(textOf)).toEqual([...words, "found", "again"]);
    expect([agent.messages.length, agent.load.most, server.calls().length]).toEqual([6, 2, 1]);
  });

  test("questions can be answered, lost work fails at once unless it is repeatable, and no child lingers", async () => {
    const [agent, once, twice] = [await gatedAgent(), await gatedServer(), await gatedServer()];
    const tools = await mcpServer({ register: (server) => registerTalkingTools(server, "modern") });
    const agents = {
      agent: { a2a: agent.url },
      tools: { mcp: tools.url },
      once: { mcp: once.url },
      twice: { mcp: twice.url, repeatable: true },
    };
    const first = await serve({
      agents: { ...agents, child: { command: process.execPath, args: [SERVER, "legacy"] } },
    });
    const pid = Number(textOf(await first.send("child", NO_ARGUMENTS, { skill: "pid" })));
    const [question, form] = [
      await first.send("agent", "ask"),
      await first.send("tools", NO_ARGUMENTS, { skill: "paint" }),
    ];
    const [lost, repeated] = [await first.start("once", NO_ARGUMENTS), await first.start("twice", NO_ARGUMENTS)];
    await Promise.all([once.called(1), twice.called(1)]);
    await first.kill("SIGKILL");

    const second = await serve({ agents }, first.cwd);
    const failed = await second.get(lost);
    expect([stateOf(failed), codeOf(failed)]).toEqual(["failed", "OUTCOME_UNKNOWN"]);
    twice.open();
    expect(textOf(await second.completed(repeated))).toBe("worked");
    expect([once.calls().length, twice.calls().length]).toEqual([1, 2]);
    expect(textOf(await second.answer(question, "this"))).toBe("this");
    expect(textOf(await second.answer(form, "red"))).toContain("red");
    await eventually(() => expect(() => process.kill(pid, 0)).toThrow("ESRCH"));
  });
});

describe("on SIGTERM", () => {
  test("new tasks are refused, the rest is served, and only work that would be lost is waited for", async () => {
    const [agent, server] = [await gatedAgent(), await gatedServer()];
    const agents = { agent: { a2a: agent.url }, tools: { mcp: server.url, maxConcurrent: 1 } };
    const settings = { agents, limits: { drain: "1h" } };
    const first = await serve(settings);
    const question = await first.send("agent", "ask");
    const [findable, unwanted] = [await first.start("agent", "found"), await first.start("agent", "unwanted")];
    const [perishable, queued] = [await first.start("tools", NO_ARGUMENTS), await first.start("tools", NO_ARGUMENTS)];
    await Promise.all([first.heard(findable), first.heard(unwanted), server.called(1)]);

    const exit = first.kill("SIGTERM");
    await eventually(async () => expect((await fetch(`${first.url}/readyz`)).status).toBe(503));
    const refused = await first.post("agent", "SendMessage", { message: message("new") });
    expect([refused.status, refused.headers.get("retry-after")]).toEqual([503, "1"]);
    expect(await refused.text()).toContain("SHUTTING_DOWN");
    expect(textOf(await first.answer(question, "this"))).toBe("this");
    expect(stateOf(await first.cancel(unwanted))).toBe("canceled");
    server.open();
    expect([(await exit).code, server.calls().length, agent.canceled.length]).toEqual([0, 1, 1]);

    agent.open();
    const second = await serve(settings, first.cwd);
    const done = await Promise.all([findable, perishable, queued].map(second.completed));
    expect(done.map(textOf)).toEqual(["found", "worked", "worked"]);
    expect((await second.kill("SIGTERM")).code).toBe(0);
  });

  test("a waiting caller gets its result, or after limits.drain its task", async () => {
    const [quick, slow] = [await gatedAgent(), await gatedAgent()];
    const run = await serve({
      agents: { quick: { a2a: quick.url }, slow: { a2a: slow.url } },
      limits: { drain: "3s" },
    });
    const calls = [run.send("quick", "soon"), run.send("slow", "never")];
    await eventually(() => expect(quick.load.now + slow.load.now).toBe(2));
    const exit = run.kill("SIGTERM");
    await eventually(async () => expect((await fetch(`${run.url}/readyz`)).status).toBe(503));
    quick.open();
    const [done, unfinished] = await Promise.all(calls);
    expect([textOf(done), stateOf(unfinished), (await exit).code]).toEqual(["soon", "working", 0]);
  });
});
