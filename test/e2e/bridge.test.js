import { describe, expect, test } from "vitest";
import * as z from "zod";
import { a2aAgent } from "../support/a2a-agent.js";
import { a2aClient, ERAS, mcpClient, message, rpc, textOf } from "../support/clients.js";
import { gateway, platform } from "../support/gateway.js";
import { mcpStandIn } from "../support/http.js";
import { mcpServer, stdioServer } from "../support/mcp-server.js";
import { PIXEL, SAMPLE_CONTENT } from "../support/tools.js";

const agent = await a2aAgent();
const chatty = await a2aAgent({ execute: (turn) => turn.reply("just a message"), card: { skills: [] } });
const servers = {
  "http-modern": { mcp: (await mcpServer({ era: "modern" })).url },
  "http-legacy": { mcp: (await mcpServer({ era: "legacy" })).url },
  ...(platform.runsCommands && { "stdio-modern": stdioServer("modern"), "stdio-legacy": stdioServer("legacy") }),
};
const { url } = await gateway({
  agents: { agent: { a2a: agent.url }, chatty: { a2a: chatty.url }, ...servers },
  default: "agent",
});

const PARTS = [
  { text: "hello" },
  { data: { n: 1 } },
  { raw: PIXEL, mediaType: "image/png" },
  { raw: "JVBERi0xLjQ=", mediaType: "application/pdf", filename: "a.pdf" },
  { url: "https://files.example/b.zip?sig=1", filename: "b.zip" },
];

describe.each(ERAS)("a %s MCP client", (era) => {
  test("calls an A2A agent with text, data, an image and files", async () => {
    const client = await mcpClient(`${url}/mcp`, { era });
    const result = await client.callTool({
      name: "agent__echo",
      arguments: { message: "hello", data: { n: 1 }, files: PARTS.slice(2) },
    });
    expect(agent.messages.at(-1).parts).toEqual(PARTS);
    expect(result.structuredContent).toEqual({ n: 1 });
    expect(result.content).toEqual([
      { type: "text", text: "hello" },
      { type: "text", text: '{"n":1}' },
      { type: "image", data: PIXEL, mimeType: "image/png" },
      { type: "resource", resource: { uri: "attachment:///a.pdf", mimeType: "application/pdf", blob: "JVBERi0xLjQ=" } },
      { type: "resource_link", uri: "https://files.example/b.zip?sig=1", name: "b.zip" },
    ]);
  });

  test("asks an agent that has no skills", async () => {
    const client = await mcpClient(`${url}/mcp`, { era });
    const { content } = await client.callTool({ name: "chatty__ask", arguments: { message: "hi" } });
    expect(content).toEqual([{ type: "text", text: "just a message" }]);
  });

  test.each(Object.keys(servers))("calls %s, and gets what the server gave", async (name) => {
    const client = await mcpClient(`${url}/mcp`, { era });
    const { tools } = await client.listTools();
    expect(tools.find((tool) => tool.name === `${name}__add`).outputSchema.properties).toHaveProperty("sum");
    expect((await client.callTool({ name: `${name}__sample` })).content).toEqual(SAMPLE_CONTENT);
    const sum = await client.callTool({ name: `${name}__add`, arguments: { a: 2, b: 3 } });
    expect(sum).toMatchObject({ content: [{ type: "text", text: "5" }], structuredContent: { sum: 5 } });
    expect(await client.callTool({ name: `${name}__fail` })).toMatchObject({
      content: [{ text: "it broke" }],
      isError: true,
    });
  });

  test("sees one agent's tools under their own names at its address", async () => {
    const client = await mcpClient(`${url}/agents/http-modern/mcp`, { era });
    expect((await client.listTools()).tools.map(({ name }) => name)).toEqual([
      "echo",
      "add",
      "sample",
      "fail",
      "environment",
    ]);
    expect((await client.callTool({ name: "echo", arguments: { text: "hi" } })).content[0].text).toBe("hi");
  });
});

describe("an A2A client", () => {
  test("reaches an A2A agent with every kind of part, and reads the task again", async () => {
    const client = await a2aClient(`${url}/agents/agent`);
    const task = await client.send(PARTS);
    expect(task.status.state).toBe("TASK_STATE_COMPLETED");
    expect(task.artifacts[0].parts).toEqual(PARTS);
    expect(await client.get(task.id)).toEqual(task);
  });

  test("gets a bare message from an agent that answers with one", async () => {
    const reply = await (await a2aClient(`${url}/agents/chatty`)).send("hi");
    expect(reply).toMatchObject({ role: "ROLE_AGENT", parts: [{ text: "just a message" }] });
  });

  test.each(Object.keys(servers))("calls the tools of %s", async (name) => {
    const client = await a2aClient(url);
    expect(textOf(await client.send("plain text", { skill: `${name}__echo` }))).toBe("plain text");
    const sum = await client.send([{ data: { a: 2, b: 3 } }], { skill: `${name}__add` });
    expect(sum.artifacts[0].parts.at(-1)).toEqual({ data: { sum: 5 } });
    expect((await client.send("go", { skill: `${name}__sample` })).artifacts[0].parts).toMatchObject([
      { text: "a caption" },
      { raw: PIXEL, mediaType: "image/png" },
      { raw: "JVBERi0xLjQ=", mediaType: "application/pdf", filename: "report.pdf" },
      { text: "# Notes", mediaType: "text/markdown" },
      { url: "https://files.example/big.zip", filename: "big.zip" },
    ]);
    const { status } = await client.send("go", { skill: `${name}__fail` });
    expect(status).toMatchObject({ state: "TASK_STATE_FAILED", message: { parts: [{ text: "it broke" }] } });
  });

  test("goes to the default without a skill, and is told so", async () => {
    const task = await (await a2aClient(url)).send("anyone");
    expect(task.metadata["waybill/route"]).toEqual({ agent: "agent", by: "default" });
  });

  test("gets the tool that best matches its text", async () => {
    const task = await (await a2aClient(`${url}/agents/http-modern`)).send("repeats this");
    expect(task.metadata["waybill/route"].skill).toBe("echo");
  });

  test("is asked for the arguments that it left out", async () => {
    const client = await a2aClient(`${url}/agents/http-modern`);
    const asked = await client.send([{ data: { a: 2 } }], { skill: "add" });
    expect(asked.status.state).toBe("TASK_STATE_INPUT_REQUIRED");
    expect(asked.status.message.parts[1].data.required).toEqual(["b"]);
    expect(textOf(await client.send("40", { taskId: asked.id }))).toBe("42");
  });

  test("never sees the agent's ids, and its context continues at the agent", async () => {
    const seen = [];
    const keeper = await a2aAgent({
      execute(turn) {
        seen.push(turn);
        turn.status("COMPLETED", "ok");
      },
    });
    const client = await a2aClient((await gateway({ agents: { keeper: { a2a: keeper.url } } })).url);
    const first = await client.send("one");
    const second = await client.send("two", { contextId: first.contextId });
    expect(second.contextId).toBe(first.contextId);
    expect(seen[1].contextId).toBe(seen[0].contextId);
    expect(JSON.stringify([first, second])).not.toMatch(new RegExp(`${seen[0].taskId}|${seen[0].contextId}`));
  });

  test("gets the first task for a repeated messageId, even a concurrent one", async () => {
    const client = await a2aClient(url);
    const messageId = crypto.randomUUID();
    const tasks = await Promise.all([1, 2, 3].map(() => client.send("once", { messageId })));
    tasks.push(await client.send("once", { messageId }));
    expect(new Set(tasks.map(({ id }) => id)).size).toBe(1);
    expect(agent.messages.filter((sent) => sent.messageId.startsWith(messageId))).toHaveLength(1);
  });
});

test("fields that no spec knows cross from MCP to MCP", async () => {
  const tool = {
    name: "odd",
    inputSchema: { type: "object" },
    outputSchema: { type: "object" },
    _meta: { "acme/a": 1 },
    novel: true,
  };
  const result = {
    content: [{ type: "text", text: "x", novel: 1 }],
    structuredContent: {},
    isError: false,
    _meta: { "acme/b": 2 },
    novel: [3],
  };
  const server = await mcpStandIn({ "tools/list": () => ({ tools: [tool] }), "tools/call": () => result });
  const client = await mcpClient(`${(await gateway({ agents: { odd: { mcp: server.url } } })).url}/agents/odd/mcp`, {
    era: "legacy",
  });
  expect(await client.request({ method: "tools/list" }, z.looseObject({}))).toEqual({ tools: [tool] });
  const params = { name: "odd", _meta: { "acme/c": 3 } };
  expect(await client.request({ method: "tools/call", params }, z.looseObject({}))).toMatchObject(result);
  expect(server.calls()[0]._meta["acme/c"]).toBe(3);
});

test("a pool takes its members in turn, and a context stays with one", async () => {
  const members = await Promise.all(
    ["a", "b"].map((name) => a2aAgent({ execute: (turn) => turn.status("COMPLETED", name) })),
  );
  const agents = { a: { a2a: members[0].url }, b: { a2a: members[1].url }, both: { pool: ["a", "b"] } };
  const client = await a2aClient(`${(await gateway({ agents })).url}/agents/both`);
  const by = async (fields) => (await client.send("go", fields)).status.message.parts[0].text;
  expect([await by(), await by(), await by(), await by({ skill: "echo" })]).toEqual(["a", "b", "a", "b"]);
  const contextId = "one-conversation";
  expect([await by({ contextId }), await by({ contextId }), await by({ contextId })]).toEqual(["a", "a", "a"]);
});

test("an id with half of a surrogate pair is refused, since a store could take it for another", async () => {
  const send = (fields) => ["SendMessage", { message: message("hello", fields) }];
  const requests = [
    send({ messageId: "w\ud800" }),
    send({ contextId: "c\udc00" }),
    ["ListTasks", { contextId: "\ud800" }],
  ];
  for (const [method, params] of requests) {
    expect((await rpc(`${url}/a2a`, method, params)).error.message).toContain("half of a surrogate pair");
  }
  const client = await mcpClient(`${url}/mcp`);
  const { tools } = await client.listTools();
  const { name } = tools.find(({ name }) => name.startsWith("agent__"));
  const result = await client.callTool({ name, arguments: { message: "hello", contextId: "c\ud800" } });
  expect(result).toMatchObject({ isError: true, content: [{ text: expect.stringContaining("surrogate pair") }] });

  const ids = { messageId: "w\u{1f600}", contextId: "c\u{1f600}" };
  expect((await rpc(`${url}/a2a`, ...send(ids))).result.task.contextId).toBe(ids.contextId);
});
