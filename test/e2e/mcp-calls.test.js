import { describe, expect, test, vi } from "vitest";
import { ERAS, mcpClient, rpc } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { mcpServer } from "../support/mcp-server.js";
import { allOf, legacyWire, messagesOf, modernWire, TASKS } from "../support/mcp-wire.js";
import { fakeKey } from "../support/secrets.js";
import { say, talkingAgent, taskIdOf } from "../support/talking-agent.js";

const PATIENCE = 10_000;
const agent = await talkingAgent();
const tools = await mcpServer();
const agents = { agent: { a2a: agent.url }, tools: { mcp: tools.url } };
const url = `${(await gateway({ agents })).url}/mcp`;
const hurried = `${(await gateway({ agents, limits: { callWait: "200ms" } })).url}/mcp`;

const work = { ...say("work"), _meta: { progressToken: "p" } };
const joined = ({ content }) => content.map(({ text }) => text).join("");
const own = (name, args) => ({ name: `waybill__${name}`, arguments: args });
const latestIsCanceled = () =>
  vi.waitFor(() => expect(agent.canceled).toContain(agent.messages.at(-1).taskId), PATIENCE);

describe.each(ERAS)("a %s client", (era) => {
  test("hears of progress while the agent works, and gets the pieces of its artifact joined", async () => {
    const heard = [];
    const onprogress = (progress) => heard.push(progress) && agent.release();
    const client = await mcpClient(url, { era });
    const result = await (era === "modern"
      ? client.callTool(say("work"), { onprogress })
      : client.callTool(say("work"), undefined, { onprogress }));
    expect(heard[0]).toEqual({ progress: 1, message: "reading" });
    expect(joined(result)).toBe("one two three");
  });

  test("cancels the agent's work", async () => {
    const abort = new AbortController();
    const options = { signal: abort.signal, onprogress: () => abort.abort() };
    const client = await mcpClient(url, { era });
    await expect(
      era === "modern" ? client.callTool(say("work"), options) : client.callTool(say("work"), undefined, options),
    ).rejects.toThrow();
    await latestIsCanceled();
  });

  test("is told of a long task in words, and fetches its result or cancels it", async () => {
    const client = await mcpClient(hurried, { era });
    const start = async () => {
      const notice = await client.callTool(say("work"));
      const taskId = taskIdOf(notice);
      expect([notice.isError, joined(notice)]).toEqual([
        undefined,
        expect.stringContaining(`waybill__task_status with {"taskId":"${taskId}"}`),
      ]);
      await vi.waitFor(
        async () => expect(joined(await client.callTool(own("task_status", { taskId })))).toContain("reading"),
        PATIENCE,
      );
      return { taskId };
    };
    const first = await start();
    agent.release();
    await vi.waitFor(
      async () => expect(joined(await client.callTool(own("task_status", first)))).toBe("one two three"),
      PATIENCE,
    );
    expect((await client.callTool(own("task_cancel", first))).isError).toBe(true);

    expect((await client.callTool(own("task_cancel", await start()))).isError).toBeUndefined();
    await latestIsCanceled();
  });

  test("continues a conversation under a contextId of its own choice", async () => {
    const client = await mcpClient(url, { era });
    const contextId = crypto.randomUUID();
    for (const more of [{ contextId }, { contextId }, {}]) await client.callTool(say("hello", more));
    const [first, second, other] = agent.messages.slice(-3).map((message) => message.contextId);
    expect([second === first, other === first]).toEqual([true, false]);
  });

  test("in search mode sees two tools, through which it finds and calls the rest", async () => {
    const client = await mcpClient(`${url}?mode=search`, { era });
    expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(["waybill__search", "waybill__call"]);
    const [found] = (await client.callTool(own("search", { query: "add numbers" }))).structuredContent.tools;
    expect(found).toMatchObject({ name: "tools__add", inputSchema: { required: ["a", "b"] } });
    expect(joined(await client.callTool(own("call", { name: found.name, arguments: { a: 1, b: 2 } })))).toBe("3");
    expect((await client.callTool(own("call", { name: "nope" }))).isError).toBe(true);

    const taskId = taskIdOf(await client.callTool(own("call", say("ask"))));
    expect(joined(await client.callTool(own("call", own("task_reply", { taskId, message: "red" }))))).toBe("red");
  });
});

test("the task tools are listed only beside an agent that is no MCP server", async () => {
  const ours = async (path) => {
    const client = await mcpClient(url.replace("/mcp", path));
    return (await client.listTools()).tools.filter(({ name }) => name.startsWith("waybill__")).length;
  };
  expect([await ours("/mcp"), await ours("/agents/agent/mcp"), await ours("/agents/tools/mcp")]).toEqual([4, 3, 0]);
});

test("a quick call is one JSON reply, and a silent one becomes a stream with keep-alives", async () => {
  const quick = await modernWire(url).post("tools/call", say("hello"));
  expect([quick.headers.get("content-type"), joined((await quick.json()).result)]).toEqual([
    "application/json",
    "hello",
  ]);

  const chatty = await gateway({ agents, limits: { keepAlive: "20ms" } });
  const silent = await modernWire(`${chatty.url}/mcp`).post("tools/call", say("work"));
  let text = "";
  for await (const chunk of silent.body.pipeThrough(new TextDecoderStream())) {
    text += chunk;
    agent.release();
  }
  expect(text).toMatch(/^: keep-alive\n.*three/s);
});

test("a modern call that is dropped before any reply cancels its task", async () => {
  const abort = new AbortController();
  const contextId = crypto.randomUUID();
  const dropped = modernWire(url).post("tools/call", say("work", { contextId }), abort.signal);
  const listed = () => rpc(url.replace("/mcp", "/a2a"), "ListTasks", { contextId }, { "a2a-version": "1.0" });
  await vi.waitFor(async () => expect((await listed()).result.tasks[0].status.message).toBeDefined(), PATIENCE);
  abort.abort();
  await expect(dropped).rejects.toThrow();
  await latestIsCanceled();
});

test("progress rises with each status and each further piece", async () => {
  const numbers = [];
  for await (const { params } of messagesOf(await modernWire(url).post("tools/call", work))) {
    if (params) numbers.push(params.progress);
    agent.release();
  }
  expect(numbers).toEqual([1, 2, 3]);
});

describe("the tasks extension", () => {
  const { request } = modernWire(hurried, { capabilities: TASKS });
  const until = (taskId, shape) =>
    vi.waitFor(async () => expect((await request("tasks/get", { taskId })).result).toMatchObject(shape), PATIENCE);
  const start = async () => {
    const { result } = await request("tools/call", say("work"));
    expect(result).toMatchObject({ resultType: "task", status: "working" });
    await until(result.taskId, { status: "working", statusMessage: "reading" });
    return result.taskId;
  };

  test("carries a long call to its result", async () => {
    const taskId = await start();
    agent.release();
    await until(taskId, { status: "completed", result: { content: expect.any(Array) } });
  });

  test("cancels, and refuses an unknown task or a client that has not declared it", async () => {
    const taskId = await start();
    await request("tasks/cancel", { taskId });
    await until(taskId, { status: "cancelled" });
    await latestIsCanceled();
    expect((await request("tasks/get", { taskId: "none" })).error.code).toBe(-32602);
    expect((await modernWire(hurried).request("tasks/get", { taskId })).error.code).toBe(-32021);
  });
});

describe("a legacy session", () => {
  test("keeps a dropped call running, and can still cancel it", async () => {
    const { post } = await legacyWire(url);
    const drop = async (id) => {
      for await (const _ of messagesOf(await post({ id, method: "tools/call", params: work }))) break;
      return agent.messages.at(-1).taskId;
    };
    const kept = await drop(1);
    await drop(2);
    await post({ method: "notifications/cancelled", params: { requestId: 2 } });
    await latestIsCanceled();
    expect(agent.canceled).not.toContain(kept);
    agent.release();
  });

  test("outlives a restart, is its caller's alone, and ends with DELETE", async () => {
    const [key, other] = [fakeKey(), fakeKey()];
    const keyed = await gateway({
      agents,
      callers: { me: { key, allow: ["*"] }, other: { key: other, allow: ["*"] } },
    });
    const address = `${keyed.url}/mcp`;
    const { headers } = await legacyWire(address, { key });
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ping" });
    const ping = async (more) =>
      (await fetch(address, { method: "POST", body, headers: { ...headers, ...more } })).status;
    await keyed.restart();
    await vi.waitFor(async () => expect(await ping()).toBe(200), PATIENCE);
    expect([await ping({ authorization: `Bearer ${other}` }), await ping({ "mcp-session-id": "made-up" })]).toEqual([
      404, 404,
    ]);
    expect((await fetch(address, { method: "DELETE", headers })).status).toBe(200);
    expect(await ping()).toBe(404);
  });

  test("is not needed", async () => {
    expect(joined((await rpc(url, "tools/call", say("hello"))).result)).toBe("hello");
  });

  test("of 2025-03-26 has batches, and a later one has none", async () => {
    const batch = [
      { id: 1, method: "tools/call", params: say("hello") },
      { id: 2, method: "ping" },
      { method: "notifications/initialized" },
      { id: 3, method: "tools/call", params: { name: "nope" } },
    ];
    const { post } = await legacyWire(url, { version: "2025-03-26" });
    expect(await allOf(await post(batch))).toMatchObject([
      { id: 1, result: { content: [{ text: "hello" }] } },
      { id: 2, result: {} },
      { id: 3, error: { code: -32602 } },
    ]);
    expect([(await post([batch[2]])).status, (await post([])).status]).toEqual([202, 400]);
    expect((await (await legacyWire(url, { version: "2025-06-18" })).post(batch)).status).toBe(400);
  });

  test.each([
    ["2025-06-18", ["resource_link", "audio"]],
    ["2025-03-26", ["text", "audio"]],
    ["2024-11-05", ["text", "resource"]],
  ])("of %s gets only the blocks that it knows", async (version, types) => {
    const files = [{ url: "https://files.example/a.zip" }, { raw: "UklGRg==", mediaType: "audio/wav" }];
    const { post } = await legacyWire(url, { version });
    const [{ result }] = await allOf(await post({ id: 1, method: "tools/call", params: say("", { files }) }));
    expect(result.content.map(({ type }) => type)).toEqual(types);
    expect(JSON.stringify(result.content)).toMatch(/files\.example.*UklGRg==/);
  });
});
