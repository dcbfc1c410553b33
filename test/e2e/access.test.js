import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { a2aClient, bearer, mcpClient } from "../support/clients.js";
import { gateway, platform } from "../support/gateway.js";
import { postJson } from "../support/http.js";
import { mcpServer } from "../support/mcp-server.js";
import { fakeKey } from "../support/secrets.js";

const CARD = "/.well-known/agent-card.json";
const [wide, narrow, none] = [fakeKey(), fakeKey(), fakeKey()];
const tools = await mcpServer();
const { url, get } = await gateway({
  agents: {
    agent: { a2a: (await a2aAgent()).url },
    tools: { mcp: tools.url },
    "tools-2": { mcp: tools.url, public: true },
  },
  default: "agent",
  allowedHosts: ["gateway.internal"],
  allowedOrigins: ["https://app.example"],
  callers: {
    wide: { key: wide, allow: ["agent", "tools/*"] },
    narrow: { key: narrow, allow: ["tools/add"] },
    none: { key: none },
  },
});

test.each(["/mcp", "/a2a", "/agents/tools/mcp"])("%s needs a known key", async (path) => {
  for (const key of [undefined, fakeKey()]) {
    const response = await postJson(url + path, {}, bearer(key));
    expect([response.status, response.headers.get("www-authenticate")]).toEqual([
      401,
      expect.stringMatching(/^Bearer/),
    ]);
  }
});

test("grants filter lists, cards and calls alike, by whole names", async () => {
  const namesFor = async (key) =>
    (await (await mcpClient(`${url}/mcp`, { key })).listTools()).tools.map(({ name }) => name);
  expect(await namesFor(narrow)).toEqual(["tools__add"]);
  expect(await namesFor(none)).toEqual([]);
  expect((await namesFor(wide)).filter((name) => name.startsWith("tools-2"))).toEqual([]);
  expect((await get(`/agents/tools${CARD}`, narrow)).skills.map(({ id }) => id)).toEqual(["add"]);
  expect((await get("/agents", narrow)).agents.map(({ name }) => name)).toEqual(["tools", "tools-2"]);

  const client = await mcpClient(`${url}/mcp`, { key: narrow });
  await expect(client.callTool({ name: "tools__sample" })).rejects.toMatchObject({ code: -32602 });
  await expect((await a2aClient(url, { key: narrow })).send("to the default")).rejects.toThrow(/skill/);
  expect(tools.calls()).toEqual([]);
});

test("without a key, a card says how to log in and has no skills, unless its agent is public", async () => {
  expect(await get(`/agents/tools${CARD}`)).toMatchObject({ skills: [], securitySchemes: { bearer: {} } });
  expect((await get(`/agents/tools-2${CARD}`)).skills).toHaveLength(5);
});

test("another's task looks like none", async () => {
  const { id } = await (await a2aClient(url, { key: wide })).send("mine");
  const other = await a2aClient(url, { key: narrow });
  const [foreign, unknown] = await Promise.all([id, "unknown"].map((task) => other.get(task).catch((error) => error)));
  expect(foreign.message).toMatch(/no such task/);
  expect(foreign.message).toBe(unknown.message);
  await expect(other.send("answer", { taskId: id })).rejects.toThrow(/no such task/);
});

test("a foreign Host or Origin gets 403, naming the setting", async () => {
  const ask = async (headers, path = CARD) => {
    const [response] = await once(request(url + path, { headers }).end(), "response");
    return {
      status: response.statusCode,
      detail: (await json(response)).detail,
      shared: response.headers["access-control-allow-origin"],
    };
  };
  if (platform.checksHost) {
    expect(await ask({ host: "other.example" })).toMatchObject({
      status: 403,
      detail: expect.stringContaining("allowedHosts"),
    });
    // A balancer asks each node by its own name.
    expect(await ask({ host: "node-1:8787" }, "/readyz")).toMatchObject({ status: 200 });
    expect(await ask({ host: "10.0.0.1" }, "/trails/readyz")).toMatchObject({ status: 403 });
  }
  expect(await ask({ origin: "https://other.example" })).toMatchObject({
    status: 403,
    detail: expect.stringContaining("allowedOrigins"),
  });
  expect(await ask({ host: "gateway.internal:443" })).toMatchObject({ status: 200 });
  expect(await ask({ origin: "https://app.example" })).toMatchObject({ status: 200, shared: "https://app.example" });
});
