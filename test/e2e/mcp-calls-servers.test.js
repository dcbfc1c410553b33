import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test, vi } from "vitest";
import { gateway } from "../support/gateway.js";
import { mcpStandIn, standIn } from "../support/http.js";
import { allOf, legacyWire, messagesOf, modernWire, TASKS } from "../support/mcp-wire.js";

const PATIENCE = 10_000;
const ASKS = {
  name: {
    method: "elicitation/create",
    params: { message: "Who?", requestedSchema: { type: "object", properties: { name: { type: "string" } } } },
  },
  where: { method: "roots/list", params: {} },
};
const ANSWERS = { name: { action: "accept", content: { name: "Ada" } }, where: { roots: [{ uri: "file:///work" }] } };
const capabilities = { elicitation: {}, roots: {} };

const text = (words) => ({ content: [{ type: "text", text: words }] });
const tool = (name, more) => ({ name, inputSchema: { type: "object" }, ...more });
const events = (response) => {
  response.writeHead(200, { "content-type": "text/event-stream" });
  return (message) => response.write(`data: ${JSON.stringify({ jsonrpc: "2.0", ...message })}\n\n`);
};

const legacy = await mcpStandIn({
  "tools/list": () => ({ tools: [tool("slow"), tool("logs")] }),
  async "tools/call"({ name, _meta }, response, id) {
    const send = events(response);
    for (const level of name === "logs" ? ["debug", "info", "error"] : []) {
      send({ method: "notifications/message", params: { level, data: level } });
    }
    for (let progress = 0; name === "slow" && progress < 30; progress++) {
      send({ method: "notifications/progress", params: { progressToken: _meta.progressToken, progress, total: 30 } });
      await sleep(100);
    }
    send({ id, result: text("done") });
    response.end();
  },
});

const modern = await standIn(({ body: { id, method, params } }) => {
  const reply = (result) => ({ jsonrpc: "2.0", id, result: { resultType: "complete", ...result } });
  if (method === "server/discover") return reply({ supportedVersions: ["2026-07-28"], capabilities: { tools: {} } });
  if (method !== "tools/call")
    return reply({ tools: [tool("asks", { outputSchema: { type: "object" } }), tool("needy")] });
  if (params.name === "needy") {
    return {
      jsonrpc: "2.0",
      id,
      error: { code: -32021, message: "no", data: { requiredCapabilities: { sampling: {} } } },
    };
  }
  if (params.inputResponses) return reply({ content: [], structuredContent: params.inputResponses });
  return reply({ resultType: "input_required", inputRequests: ASKS, requestState: "the server's own" });
});

const agents = {
  legacy: { mcp: legacy.url, idleTimeout: "2s" },
  modern: { mcp: modern.url, relay: ["roots", "sampling"] },
};
const url = `${(await gateway({ agents })).url}/mcp`;

test("a server's progress arrives under the caller's token, and keeps its call open past both time-outs", async () => {
  const hurried = await gateway({ agents, limits: { callWait: "200ms" } });
  const params = { name: "legacy__slow", _meta: { progressToken: "mine" } };
  const messages = await allOf(await modernWire(`${hurried.url}/mcp`).post("tools/call", params));
  expect(messages.pop().result).toMatchObject(text("done"));
  expect(messages.map(({ params }) => params)).toMatchObject(
    Array.from({ length: 30 }, (_, progress) => ({ progressToken: "mine", progress, total: 30 })),
  );
});

test("log messages arrive from the level that the client chose", async () => {
  const levelsIn = async (response) => (await allOf(await response)).flatMap(({ params }) => params?.level ?? []);
  const modernCall = (_meta) => modernWire(url).post("tools/call", { name: "legacy__logs", _meta });
  expect(await levelsIn(modernCall({}))).toEqual([]);
  expect(await levelsIn(modernCall({ "io.modelcontextprotocol/logLevel": "info" }))).toEqual(["info", "error"]);

  const { post } = await legacyWire(url);
  await post({ id: 1, method: "logging/setLevel", params: { level: "warning" } });
  expect(await levelsIn(post({ id: 2, method: "tools/call", params: { name: "legacy__logs" } }))).toEqual(["error"]);
});

describe("a server's question of two requests", () => {
  const call = { name: "modern__asks" };
  const answerTo = ({ method }) => (method === "roots/list" ? ANSWERS.where : ANSWERS.name);

  test("reaches a modern client whole, under the server's keys and our state", async () => {
    const { request } = modernWire(url, { capabilities });
    const { inputRequests, requestState } = (await request("tools/call", call)).result;
    expect(inputRequests).toEqual(ASKS);
    const { result } = await request("tools/call", { ...call, requestState, inputResponses: ANSWERS });
    expect(result.structuredContent).toEqual(ANSWERS);
    expect(modern.requests.at(-1).body.params.requestState).toBe("the server's own");
  });

  test("reaches a legacy client on its call's stream", async () => {
    const { post } = await legacyWire(url, { capabilities });
    const results = [];
    for await (const message of messagesOf(await post({ id: 1, method: "tools/call", params: call }))) {
      if (message.method) await post({ id: message.id, result: answerTo(message) });
      else results.push(message.result.structuredContent);
    }
    expect(results).toEqual([ANSWERS]);
  });

  test("is answered through a task, one request at a time", async () => {
    const { request } = modernWire(url, { capabilities: { roots: {}, ...TASKS } });
    const { taskId } = (await request("tools/call", call)).result;
    const get = async () => (await request("tasks/get", { taskId })).result;
    for (const left of [2, 1]) {
      const open = Object.entries((await get()).inputRequests);
      expect(open).toHaveLength(left);
      await request("tasks/update", { taskId, inputResponses: { [open[0][0]]: answerTo(open[0][1]) } });
    }
    await vi.waitFor(async () => expect((await get()).result.structuredContent).toEqual(ANSWERS), PATIENCE);
  });

  test("is a notice for a client that can't be asked, and an error since it doesn't fit the outputSchema", async () => {
    const { result } = await modernWire(url, { capabilities: { roots: {} } }).request("tools/call", call);
    expect([result.isError, result.content[0].text]).toEqual([true, expect.stringMatching(/Who\?.*task_reply/s)]);
  });
});

test("a capability that the server misses is -32021 for a modern client", async () => {
  const response = await modernWire(url).post("tools/call", { name: "modern__needy" });
  expect([response.status, (await response.json()).error]).toMatchObject([
    400,
    { code: -32021, data: { requiredCapabilities: { sampling: {} } } },
  ]);
});
