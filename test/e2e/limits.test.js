import { expect, test } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { puppetAgent } from "../support/a2a-callers.js";
import { a2aClient, bearer, mcpClient, message } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { postJson } from "../support/http.js";
import { issuer } from "../support/issuer.js";
import { mcpServer } from "../support/mcp-server.js";
import { fakeKey } from "../support/secrets.js";

const [key, other] = [fakeKey(), fakeKey()];
const tools = { mcp: (await mcpServer()).url };
const agent = { a2a: (await a2aAgent()).url };
const callers = (quota) => ({ one: { key, allow: "*", ...quota }, other: { key: other, allow: "*" } });
const rpc = (method, params) => ({ jsonrpc: "2.0", id: 1, method, params });
const add = rpc("tools/call", { name: "tools__add", arguments: { a: 1, b: 2 } });
const legacyMessage = () => ({ ...message([{ kind: "text", text: "hi" }]), kind: "message", role: "user" });

async function expectRefusal(response, setting) {
  expect(response.status).toBe(429);
  expect(response.headers.get("retry-after")).toMatch(/^[1-9]\d*$/);
  const body = await response.text();
  expect(body).toContain("RATE_LIMITED");
  expect(body).toContain(setting);
}

test.each([
  ["MCP", "/mcp", () => add],
  ["JSON-RPC", "/a2a", () => rpc("SendMessage", { message: message("hi") })],
  ["a JSON-RPC stream", "/a2a", () => rpc("SendStreamingMessage", { message: message("hi") })],
  ["A2A 0.3", "/a2a", () => rpc("message/send", { message: legacyMessage() })],
  ["REST", "/a2a/message:send", () => ({ message: message("hi") })],
  ["a REST stream", "/agents/agent/a2a/message:stream", () => ({ message: message("hi") })],
])("a caller above its rate gets 429 over %s, and others go on", async (_, path, body) => {
  const { url } = await gateway({ agents: { agent, tools }, default: "agent", callers: callers({ rate: "2/h" }) });
  const send = (as) => postJson(url + path, body(), { ...bearer(as), accept: "application/json, text/event-stream" });
  for (const as of [key, key, other]) expect(await (await send(as)).text()).not.toContain('"error"');
  await expectRefusal(await send(key), "callers.one.rate");
  expect((await send(other)).status).toBe(200);
});

test("a modern MCP client hears of the limit, and lists cost nothing", async () => {
  const { url } = await gateway({ agents: { tools }, callers: callers({ rate: "1/h" }) });
  const client = await mcpClient(`${url}/mcp`, { key });
  await client.listTools();
  await client.callTool(add.params);
  await expect(client.callTool(add.params)).rejects.toThrow(/callers\.one\.rate/);
});

test("inquiries count towards the caller's rate", async () => {
  const { url } = await gateway({ agents: { tools }, callers: callers({ rate: "1/h" }) });
  const send = (body) =>
    postJson(`${url}/mcp`, body, { ...bearer(key), accept: "application/json, text/event-stream" });
  await (await send(rpc("prompts/get", { name: "tools__none" }))).text();
  await expectRefusal(await send(add), "callers.one.rate");
  await expectRefusal(await send(rpc("resources/read", { uri: "file:///a" })), "callers.one.rate");
});

test("callers share the rates of a skill and of its agent, and a refusal costs nothing", async () => {
  const limited = { ...tools, rate: "2/h", perSkill: { add: { rate: "1/h" } } };
  const { url } = await gateway({ agents: { tools: limited }, callers: callers() });
  const send = (body, as) => postJson(`${url}/mcp`, body, bearer(as));
  const echo = rpc("tools/call", { name: "tools__echo", arguments: { text: "hi" } });
  expect((await send(add, key)).status).toBe(200);
  await expectRefusal(await send(add, other), "agents.tools.perSkill.add.rate");
  expect((await send(echo, other)).status).toBe(200);
  await expectRefusal(await send(echo, key), "agents.tools.rate");
});

test("each OAuth subject has a rate of its own", async () => {
  const server = await issuer();
  const { url } = await gateway({ agents: { tools }, oauth: { issuer: server.url, allow: "*", rate: "1/h" } });
  const send = async (sub) => postJson(`${url}/mcp`, add, bearer(await server.mint({ aud: url, sub })));
  expect([(await send("ada")).status, (await send("bob")).status]).toEqual([200, 200]);
  await expectRefusal(await send("ada"), "oauth.rate");
});

test.each([
  ["callers.one.concurrency", { concurrency: 1 }, {}],
  ["agents.puppet.concurrency", {}, { concurrency: 1 }],
])("a task holds a slot of %s while at work, and none while it waits for a person", async (setting, own, shared) => {
  const puppet = await puppetAgent();
  const { url } = await gateway({ agents: { puppet: { a2a: puppet.url, ...shared } }, callers: callers(own) });
  const client = await a2aClient(url, { key });
  const play = async (state, fields) => {
    const sending = client.send("work", fields);
    const turn = await puppet.next();
    await expectRefusal(await postJson(`${url}/a2a/message:send`, { message: message("more") }, bearer(key)), setting);
    turn.status(state);
    turn.end();
    return sending;
  };
  await play("INPUT_REQUIRED");
  await play("FAILED");
  expect((await play("COMPLETED")).status.state).toBe("TASK_STATE_COMPLETED");
});

test.each(["100", "0/m", "1/week", "5/0s"])("the rate %s is refused", async (rate) => {
  await expect(gateway({ agents: { tools }, callers: callers({ rate }) })).rejects.toThrow(/such as 100\/m/);
});
