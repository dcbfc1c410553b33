import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { describe, expect, test } from "vitest";
import { adminOf } from "../support/admin.js";
import { later } from "../support/cleanup.js";
import { ERAS, mcpClient } from "../support/clients.js";
import { mcpStandIn, standIn } from "../support/http.js";
import { mcpLibrary } from "../support/mcp-library.js";
import { mcpServer } from "../support/mcp-server.js";
import { allOf, legacyWire, messagesOf, modernWire, TASKS } from "../support/mcp-wire.js";
import { say, talkingAgent } from "../support/talking-agent.js";
import { COLOUR_FORM, registerTalkingTools } from "../support/talking-tools.js";
import { PATIENT } from "../support/team-agents.js";
import { startCluster } from "./support/cluster.js";

const seen = [];
const ask = (message) => ({ method: "elicitation/create", params: { message, requestedSchema: COLOUR_FORM } });
const accept = (content) => ({ action: "accept", content });
const library = await mcpLibrary("docs", { uris: ["doc://1", "doc://2"] });
const logger = await mcpStandIn({
  "tools/list": () => ({ tools: [{ name: "logs", inputSchema: { type: "object" } }] }),
  "tools/call"(_, response, id) {
    const lines = ["info", "error"].map((level) => ({
      method: "notifications/message",
      params: { level, data: "hi" },
    }));
    const events = [...lines, { id, result: { content: [] } }].map((one) => JSON.stringify({ jsonrpc: "2.0", ...one }));
    response.writeHead(200, { "content-type": "text/event-stream" }).end(`data: ${events.join("\n\ndata: ")}\n\n`);
  },
});
const talker = await mcpServer({ era: "legacy", register: (server) => registerTalkingTools(server, "legacy", seen) });
const painter = await standIn(({ body: { id, method, params } }) => {
  const reply = (result) => ({ jsonrpc: "2.0", id, result: { resultType: "complete", ...result } });
  if (method === "server/discover") return reply({ supportedVersions: ["2026-07-28"], capabilities: { tools: {} } });
  if (method !== "tools/call") return reply({ tools: [{ name: "both", inputSchema: { type: "object" } }] });
  if (params.inputResponses) return reply({ content: [], structuredContent: params.inputResponses });
  return reply({ resultType: "input_required", inputRequests: { wall: ask("Wall?"), door: ask("Door?") } });
});
const agent = await talkingAgent();
const cluster = await startCluster(
  {
    agents: {
      agent: { a2a: agent.url },
      docs: { mcp: library.url },
      logger: { mcp: logger.url },
      talker: { mcp: talker.url },
      painter: { mcp: painter.url },
    },
    egress: { allow: ["127.0.0.1"] },
  },
  { size: 3 },
);
const urls = cluster.nodes.map(({ url }) => `${url}/mcp`);

/** A stand-in for a legacy client that chooses the node for each request. */
async function session(options) {
  const { headers } = await legacyWire(urls[0], options);
  const post = (at, body) =>
    fetch(urls[at], { method: "POST", headers, body: JSON.stringify({ jsonrpc: "2.0", ...body }) });
  return {
    post,
    request: async (at, method, params) => allOf(await post(at, { id: 1, method, params })),
    end: (at) => fetch(urls[at], { method: "DELETE", headers }),
    /** `heard` has each notification as one line, and last "end" if the stream has ended. */
    async listen(at) {
      const [heard, leave] = [[], new AbortController()];
      later(() => leave.abort());
      const response = await fetch(urls[at], { headers, signal: leave.signal });
      (async () => {
        for await (const { method, params } of messagesOf(response)) heard.push(params?.uri ?? method.split("/")[1]);
        heard.push("end");
      })().catch(() => {});
      return heard;
    },
  };
}

const untilHeard = (heard, uri) =>
  expect.poll(() => library.announce("resources", uri).then(() => heard), PATIENT).toContain(uri);

test("a log level holds on the nodes that knew the session, and on one that did not", async () => {
  const { request } = await session();
  const levelsAt = async (at) =>
    (await request(at, "tools/call", { name: "logger__logs" })).flatMap(({ params }) => params?.level ?? []);
  expect(await levelsAt(0)).toEqual(["info", "error"]);
  await request(1, "logging/setLevel", { level: "warning" });
  expect(await levelsAt(2)).toEqual(["error"]);
  await expect.poll(() => levelsAt(0), PATIENT).toEqual(["error"]);
});

test("notifications/cancelled stops a call that another node has, and that call gets no response", async () => {
  const { post } = await session();
  const call = post(0, { id: 7, method: "tools/call", params: { name: "talker__hang" } });
  await expect.poll(() => seen, PATIENT).toContain("hang began");
  await post(1, { method: "notifications/cancelled", params: { requestId: 7 } });
  await expect.poll(() => seen, PATIENT).toContain("hang stopped");
  expect(await (await call).text()).not.toContain('"id":7');
});

test("DELETE ends a session's stream, and the session on every node", async () => {
  const { post, listen, end } = await session();
  const heard = await listen(0);
  expect((await end(1)).status).toBe(200);
  await expect.poll(() => heard, PATIENT).toEqual(["end"]);
  for (const at of [0, 1, 2]) expect((await post(at, { id: 1, method: "ping" })).status).toBe(404);
});

test("subscriptions follow the stream from node to node, wherever they were made and ended", async () => {
  const { request, listen } = await session();
  await request(0, "resources/subscribe", { uri: "doc://1" });
  const first = await listen(1);
  await request(2, "resources/subscribe", { uri: "doc://2" });
  for (const uri of ["doc://1", "doc://2"]) await untilHeard(first, uri);

  await request(0, "resources/unsubscribe", { uri: "doc://1" });
  const second = await listen(2);
  await expect.poll(() => first, PATIENT).toContain("end");
  await library.announce("resources", "doc://1");
  await untilHeard(second, "doc://2");
  expect(second).not.toContain("doc://1");
});

test("a stream hears of an agent that is registered on another node", async () => {
  const heard = await (await session()).listen(0);
  await adminOf(cluster.nodes[1].url)("PUT", "/agents/guest", { a2a: agent.url });
  await expect.poll(() => heard, PATIENT).toContain("tools");
});

describe.each(ERAS)("a %s client behind the proxy", (era) => {
  test.each([
    ["an agent's", say("ask"), { answer: "red" }],
    ["a legacy server's", { name: "talker__paint" }, { colour: "red" }],
  ])("answers %s question on another node than asked it", async (_, call, content) => {
    const client = await mcpClient(`${cluster.url}/mcp`, { era, capabilities: { elicitation: { form: {} } } });
    client.setRequestHandler(era === "modern" ? "elicitation/create" : ElicitRequestSchema, () => accept(content));
    expect((await client.callTool(call)).content[0].text).toContain("red");
  });
});

test("the halves of an answer that reach different nodes make a whole", async () => {
  const wires = urls.map((url) => modernWire(url, { capabilities: TASKS }));
  const { taskId } = (await wires[0].request("tools/call", { name: "painter__both" })).result;
  const get = async () => (await wires[0].request("tasks/get", { taskId })).result;
  const red = accept({ colour: "red" });
  for (const at of [1, 2]) {
    const open = Object.keys((await get()).inputRequests);
    expect(open).toHaveLength(3 - at);
    await wires[at].request("tasks/update", { taskId, inputResponses: { [open[0]]: red } });
  }
  await expect.poll(get, PATIENT).toMatchObject({ result: { structuredContent: { wall: red, door: red } } });
});
