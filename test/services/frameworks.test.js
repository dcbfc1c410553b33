import { beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import * as z from "zod";
import { a2aClient, mcpClient, textOf } from "../support/clients.js";
import { closedPort, listen } from "../support/http.js";
import { mcpServer } from "../support/mcp-server.js";
import { modelStandIn } from "../support/model-server.js";
import { geminiStandIn } from "./frameworks/gemini.js";
import { installJavaScript, installPython, PACKAGES, PAGE, SNIPPETS, start } from "./frameworks/programs.js";
import { forecast, gatewayTo, handed, key, MODEL_KEY, tap, weatherAgent } from "./frameworks/weather.js";

const SLOW = { timeout: 120_000 };

let javascript;
let python;
beforeAll(async () => {
  // Python's failure is for its own tests to report.
  python = installPython();
  [javascript] = await Promise.all([installJavaScript(), python.catch(() => {})]);
}, 600_000);

describe("the guard that each program runs under", () => {
  /** `127.1` is this test's own server, under a spelling that the guard does not know. */
  test.each([
    ["a connection", (port) => `require("net").connect(${port}, "127.1").on("error", () => {}).end()`],
    ["a look-up", () => `require("dns").lookup("127.1", () => {})`],
  ])("ends Node at %s that it can't tell to be loopback", async (_, program) => {
    const { port } = await listen(() => {});
    await expect(start(javascript.node, ["-e", program(port)]).output()).rejects.toThrow("loopback guard refused");
  });

  test("ends Python likewise", async () => {
    const { port } = await listen(() => {});
    const program = `import socket; socket.create_connection(("127.1", ${port}))`;
    await expect(start((await python).python, ["-c", program]).output()).rejects.toThrow("loopback guard refused");
  });
});

test.each([
  ["the OpenAI Agents SDK", "openai-agents.js"],
  ["LangGraph", "langgraph.js"],
  ["the Vercel AI SDK", "ai-sdk.js"],
])("%s calls an A2A agent, answers its question, and reads its result", SLOW, async (_, file) => {
  const agent = await weatherAgent({ question: "Which day?" });
  const waybill = await gatewayTo({ a2a: agent.url });
  const lastResult = ({ messages }) => JSON.stringify(messages.findLast(({ role }) => role === "tool").content);
  const call = { calls: [{ name: "weather__forecast", arguments: { message: "Oslo" } }] };
  const reply = (chat) => {
    const [, name, taskId] = /Which day\?.*?call (\w+) with \W+taskId\W+([\w-]+)/.exec(lastResult(chat)) ?? [];
    return name ? { calls: [{ name, arguments: { taskId, message: "Monday" } }] } : `No notice: ${lastResult(chat)}`;
  };
  const model = await modelStandIn([call, reply, "Take an umbrella."], { key: MODEL_KEY });
  const env = { ...waybill.env, MODEL_URL: model.url, MODEL_KEY };

  expect(await javascript.snippet(file, { model: file, env }).output()).toBe("Take an umbrella.");
  const claims = await waybill.claims(agent.messages.map(({ metadata }) => metadata));
  expect(claims).toMatchObject([
    handed([{ text: "Oslo" }]),
    { task: claims[0].task, payload: { parts: [{ text: "Monday" }] } },
  ]);
  expect(model.refused).toEqual([]);
  expect(lastResult(model.chats[2])).toContain(forecast);
});

test("Google's ADK calls an MCP server of a later era than its own", SLOW, async () => {
  const tool = { description: "Forecasts the weather.", inputSchema: z.object({ city: z.string() }) };
  const content = [{ type: "text", text: forecast }];
  const server = await mcpServer({ register: (mcp) => mcp.registerTool("forecast", tool, () => ({ content })) });
  const waybill = await gatewayTo({ mcp: server.url });
  const name = "weather__forecast";
  const model = await geminiStandIn([
    [{ functionCall: { name, args: { city: "Oslo" } } }],
    [{ text: "Take an umbrella." }],
  ]);
  const env = { ...waybill.env, GOOGLE_GEMINI_BASE_URL: model.url, MODEL_KEY };

  expect(await javascript.snippet("adk-calls.js", { model: "adk.js", env }).output()).toMatch(/^Take an umbrella\.$/m);
  const claims = await waybill.claims(server.calls().map(({ _meta }) => _meta));
  expect(claims).toMatchObject([handed([{ data: { city: "Oslo" } }])]);
  expect(model.chats[1].contents.at(-1).parts).toMatchObject([{ functionResponse: { name, response: { content } } }]);
});

test("Google's ADK serves an agent to A2A and MCP callers, and its streamed answer arrives once", SLOW, async () => {
  const pieces = forecast.split(/(?<= )/).map((piece) => ({ text: piece }));
  const model = await geminiStandIn([pieces, pieces]);
  const { port } = await closedPort();
  const env = { PORT: port, GOOGLE_GEMINI_BASE_URL: model.url, MODEL_KEY };
  await javascript.snippet("adk-serves.js", { model: "adk.js", env }).printed("listening");
  const agent = await tap(port);
  const waybill = await gatewayTo(parse(SNIPPETS["waybill.yaml"].replace("${PORT}", agent.port)).agents.weather);

  const task = await (await a2aClient(`${waybill.url}/agents/weather`, { key })).send("Oslo", { skill: "forecast" });
  expect([task.status.state, textOf(task)]).toEqual(["TASK_STATE_COMPLETED", forecast]);
  const client = await mcpClient(`${waybill.url}/mcp`, { key });
  const { content } = await client.callTool({ name: "weather__forecast", arguments: { message: "Bergen" } });
  expect(content).toMatchObject([{ type: "text", text: forecast }]);

  const claims = await waybill.claims(agent.messages.map(({ metadata }) => metadata));
  expect(claims).toMatchObject([handed([{ text: "Oslo" }]), handed([{ text: "Bergen" }])]);
  expect(model.chats.map(({ contents }) => contents.at(-1).parts[0].text)).toEqual(["Oslo", "Bergen"]);
});

test("Python's mcp client calls a tool", SLOW, async () => {
  const agent = await weatherAgent();
  const waybill = await gatewayTo({ a2a: agent.url });

  expect(await (await python).snippet("client.py", { env: waybill.env }).output()).toBe(forecast);
  const claims = await waybill.claims(agent.messages.map(({ metadata }) => metadata));
  expect(claims).toMatchObject([handed([{ text: "Oslo" }])]);
});

test("the example hands a task from one framework to another, and its own checks hold", SLOW, async () => {
  expect(await javascript.example().output()).toContain("✓");
});

test("the page names the versions that are tested", () => {
  const named = Object.fromEntries([...PAGE.matchAll(/`(\S+)` (\d+\.\d+\.\d+)/g)].map(([, ...pair]) => pair));
  expect(PACKAGES).toMatchObject(named);
  expect(named).toHaveProperty("ai");
});
