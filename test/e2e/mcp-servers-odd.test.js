import { expect, test } from "vitest";
import { mcpClient, textOf } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { mcpStandIn, standIn } from "../support/http.js";
import { COLOUR_FORM, SIGN_IN, say } from "../support/talking-tools.js";
import { codeOf, eventually, stateOf, toolCaller } from "../support/tool-tasks.js";

const SSE = { "content-type": "text/event-stream" };
const listing = () => ({ tools: [{ name: "work", inputSchema: { type: "object" } }] });
const reply = (id, result) => JSON.stringify({ jsonrpc: "2.0", id, result });
const greeting = (protocolVersion) => ({ protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "odd" } });
const before = ({ url }, path = "") => gateway({ agents: { tools: { mcp: url + path } } });

function refuse(response, id, error) {
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ jsonrpc: "2.0", id, error }));
}

/** A stand-in for a modern server, with the tool `work` and the tasks extension. */
async function modernStandIn(methods) {
  const capabilities = { tools: {}, extensions: { "io.modelcontextprotocol/tasks": {} } };
  const discover = () => ({ supportedVersions: ["2026-07-28"], capabilities });
  return mcpStandIn({ "server/discover": discover, "tools/list": listing, ...methods });
}

test("every page of tools is listed and callable", async () => {
  const tools = [..."abcdefg"].map((name) => ({ name, inputSchema: { type: "object" } }));
  const server = await mcpStandIn({
    "tools/list": ({ cursor = "0" }) => {
      const end = Number(cursor) + 3;
      return { tools: tools.slice(end - 3, end), nextCursor: end < tools.length ? String(end) : undefined };
    },
    "tools/call": ({ name }) => say(name),
  });
  const client = await mcpClient(`${(await before(server)).url}/agents/tools/mcp`);
  expect((await client.listTools()).tools.map(({ name }) => name)).toEqual([..."abcdefg"]);
  expect((await client.callTool({ name: "g" })).content).toEqual(say("g").content);
});

test("pages of tools that add up to more than limits.replyBytes are not gathered", async () => {
  const tools = [{ name: "work", description: "x".repeat(4000), inputSchema: { type: "object" } }];
  const server = await mcpStandIn({ "tools/list": ({ cursor = "" }) => ({ tools, nextCursor: `${cursor}.` }) });
  const { get } = await gateway({ agents: { tools: { mcp: server.url } }, limits: { replyBytes: 10_000 } });
  await eventually(async () => expect((await get("/admin/agents/tools")).problem).toContain("limits.replyBytes"));
  expect(server.requests.map(({ body }) => body?.params?.cursor)).not.toContain("...");
});

test("bare JSON that is labelled as SSE is read", async () => {
  const server = await mcpStandIn({
    "tools/list": (_, response, id) => void response.writeHead(200, SSE).end(reply(id, listing())),
    "tools/call": () => say("done"),
  });
  expect(textOf(await toolCaller(await before(server)).call("work"))).toBe("done");
});

test.each(["2025-03-26", "2025-06-18"])("a server of %s is spoken to in its version", async (version) => {
  const server = await mcpStandIn({
    initialize: () => greeting(version),
    "tools/list": listing,
    "tools/call": (_, response, id) =>
      void response.writeHead(200, { "content-type": "application/json" }).end(`[${reply(id, say("batched"))}]`),
  });
  expect(textOf(await toolCaller(await before(server)).call("work"))).toBe("batched");
  expect(server.requests.at(-1).headers["mcp-protocol-version"]).toBe(version);
});

test("a 307 is followed with its body on the same origin, and refused to another", async () => {
  const other = await mcpStandIn({ "tools/list": listing });
  const results = { initialize: greeting("2025-11-25"), "tools/list": listing(), "tools/call": say("moved") };
  const server = await standIn(({ url, body }, response) => {
    if (url !== "/mcp/") return void response.writeHead(307, { location: url === "/mcp" ? "/mcp/" : other.url }).end();
    if (!results[body.method]) return void response.writeHead(body.id ? 400 : 202).end();
    return { jsonrpc: "2.0", id: body.id, result: results[body.method] };
  });
  expect(textOf(await toolCaller(await before(server, "/mcp")).call("work"))).toBe("moved");
  const { url } = await before(server, "/away");
  expect((await (await mcpClient(`${url}/mcp`)).listTools()).tools.map(({ name }) => name)).not.toContain(
    "tools__work",
  );
  expect(other.requests).toEqual([]);
});

test("an HTTP+SSE endpoint on another origin gets nothing", async () => {
  const other = await mcpStandIn({ "tools/list": listing });
  const server = await standIn(({ method }, response) => {
    if (method !== "GET") return void response.writeHead(405).end();
    response.writeHead(200, SSE).write(`event: endpoint\ndata: ${other.url}/messages\n\n`);
  });
  await before(server);
  await eventually(() => expect(server.requests.filter(({ method }) => method === "GET").length).toBeGreaterThan(1));
  expect(other.requests).toEqual([]);
});

test("a legacy reply that breaks off is resumed from its last event, and the call is not repeated", async () => {
  const results = { initialize: greeting("2025-11-25"), "tools/list": listing() };
  const calls = [];
  const server = await standIn(({ method, headers, body }, response) => {
    if (headers["last-event-id"] === "7") {
      return void response.writeHead(200, SSE).end(`id: 8\ndata: ${reply(calls[0], say("resumed"))}\n\n`);
    }
    if (body.method === "tools/call") {
      calls.push(body.id);
      return void response.writeHead(200, SSE).end("id: 7\nretry: 20\ndata:\n\n");
    }
    if (!results[body.method]) return void response.writeHead(method === "GET" || body.id ? 405 : 202).end();
    return { jsonrpc: "2.0", id: body.id, result: results[body.method] };
  });
  expect(textOf(await toolCaller(await before(server)).call("work"))).toBe("resumed");
  expect(calls).toHaveLength(1);
});

test("a call that is refused until a URL is visited is repeated after the answer, and not before", async () => {
  const elicitations = [{ mode: "url", elicitationId: "e", url: SIGN_IN, message: "Sign in." }];
  const server = await mcpStandIn({
    "tools/list": listing,
    "tools/call": (params, response, id) => {
      if (server.calls().length > 1) return say(params.arguments.word);
      const error = { code: -32042, message: "Sign in first.", data: { elicitations } };
      refuse(response, id, error);
    },
  });
  const waybill = await before(server);
  const caller = toolCaller(waybill);
  const asked = await caller.call("work", { word: "again" });
  expect(asked.status.message.parts).toContainEqual({ url: SIGN_IN });
  await waybill.restart();
  expect([stateOf(await caller.get(asked)), server.calls().length]).toEqual(["auth_required", 1]);
  expect(textOf(await caller.answer(asked, "done"))).toBe("again");
});

test("state alone repeats a call without asking, and several forms are asked one by one", async () => {
  const form = (message) => ({ method: "elicitation/create", params: { message, requestedSchema: COLOUR_FORM } });
  const rounds = {
    undefined: { requestState: "one" },
    one: { requestState: "two", inputRequests: { wall: form("Wall?"), door: form("Door?") } },
  };
  const server = await modernStandIn({
    "tools/call": ({ requestState, inputResponses }) =>
      rounds[requestState]
        ? { resultType: "input_required", ...rounds[requestState] }
        : say(`${inputResponses.wall.content.colour} ${inputResponses.door.content.colour}`),
  });
  const caller = toolCaller(await before(server));
  const asked = await caller.call("work");
  expect(JSON.stringify(asked)).not.toContain('"two"');
  expect((await caller.answer(asked, [{ data: { colour: "red" } }])).status.message.parts[0].text).toBe("Door?");
  expect(textOf(await caller.answer(asked, "blue"))).toBe("red blue");
  expect(server.calls()).toHaveLength(3);
});

async function taskServer() {
  const task = { taskId: "theirs", status: "working", pollIntervalMs: 10 };
  const server = await modernStandIn({
    "tools/call": () => ({ resultType: "task", ...task }),
    "tasks/get": (_, response, id) => {
      if (task.status !== "gone") return task;
      const error = { code: -32602, message: "No such task" };
      refuse(response, id, error);
    },
    "tasks/update": ({ inputResponses }) => {
      Object.assign(task, { status: "completed", result: say(inputResponses.it.content.colour) });
      return {};
    },
    "tasks/cancel": () => {
      task.status = "cancelled";
      return {};
    },
  });
  const waybill = await before(server);
  const caller = toolCaller(waybill);
  const started = await caller.start("work");
  await eventually(() => expect(server.requests.at(-1).headers["mcp-name"]).toBe("theirs"));
  const reaches = (state) => eventually(async () => expect(stateOf(await caller.get(started))).toBe(state));
  return { task, waybill, caller, started, reaches };
}

test("a server's task is polled through a restart, and its question answered", async () => {
  const { task, waybill, caller, started, reaches } = await taskServer();
  await waybill.restart();
  const params = { message: "Which colour?", requestedSchema: COLOUR_FORM };
  Object.assign(task, { status: "input_required", inputRequests: { it: { method: "elicitation/create", params } } });
  await reaches("input_required");
  const done = await caller.answer(started, "red");
  expect(textOf(done)).toBe("red");
  expect(JSON.stringify(done)).not.toContain("theirs");
});

test("a server's task is canceled with ours", async () => {
  const { task, caller, started } = await taskServer();
  await caller.cancel(started);
  await eventually(() => expect(task.status).toBe("cancelled"));
});

test("a task that the server has lost fails ours", async () => {
  const { task, caller, started, reaches } = await taskServer();
  task.status = "gone";
  await reaches("failed");
  expect(codeOf(await caller.get(started))).toBe("AGENT_ERROR");
});

test("a modern server sees the caller's own capabilities, less what is not relayed, and may insist on one", async () => {
  const server = await modernStandIn({
    "tools/call": (_, response, id) =>
      refuse(response, id, { code: -32021, message: "No.", data: { requiredCapabilities: { sampling: {} } } }),
  });
  const capabilities = { elicitation: { form: {} }, sampling: {} };
  const task = await toolCaller(await before(server)).call("work", {}, { "urn:waybill:mcp": { capabilities } });
  expect(server.calls()[0]._meta["io.modelcontextprotocol/clientCapabilities"]).toEqual({
    elicitation: { form: {} },
    extensions: { "io.modelcontextprotocol/tasks": {} },
  });
  expect(task.metadata["waybill/error"].reason).toBe("MISSING_CLIENT_CAPABILITY");
});
