import { decodeJwt } from "jose";
import { expect, test } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { a2aClient, mcpClient, message, rpc, textOf } from "../support/clients.js";
import { storedIn } from "../support/file-server.js";
import { gateway } from "../support/gateway.js";
import { mcpStandIn } from "../support/http.js";
import { fakeGitHubToken, fakeKey, withRefs } from "../support/secrets.js";

test("all four layers hold on the way to an agent, and nothing secret is stored", async () => {
  const [key, agentKey, password, token, cookie] = [fakeKey(), fakeKey(), fakeKey(), fakeGitHubToken(), fakeKey()];
  const agent = await a2aAgent();
  const { url, directory, logs } = await gateway({
    agents: { agent: { a2a: agent.url, auth: { bearer: agentKey } } },
    callers: { me: { key, allow: ["*"] } },
  });
  const parts = [
    { text: `mine is ${key}, or ${btoa(key)}; also ${token}` },
    { data: { deep: [{ password, _secretNote: password, max_tokens: "9" }] } },
  ];
  const headers = { authorization: `Bearer ${key}`, cookie, "a2a-version": "1.0" };
  const { result } = await rpc(
    `${url}/a2a`,
    "SendMessage",
    { message: message(parts, { metadata: { apiKey: password } }) },
    headers,
  );

  const [got] = agent.messages;
  expect(got.parts[1].data).toEqual({ deep: [{ password: "[stripped:credential-name]", max_tokens: "9" }] });
  expect(agent.requests.at(-1).headers.authorization).toBe(`Bearer ${agentKey}`);
  const everything =
    JSON.stringify([agent.requests, decodeJwt(got.metadata["waybill/handle"]), logs]) + storedIn(directory);
  for (const secret of [key, btoa(key), password, token, cookie]) expect(everything).not.toContain(secret);
  expect(result.task.metadata["waybill/stripped"]).toContainEqual({ path: "/parts/0/text", rule: "github-token" });
});

test("on the way back, only the secrets go", async () => {
  const [agentKey, token] = [fakeKey(), fakeGitHubToken()];
  const ordinary = `commit ${"3f5a9c1e".repeat(5)} id ${crypto.randomUUID()} md5 ${"d41d8cd9".repeat(4)}`;
  const agent = await a2aAgent({
    execute(turn) {
      turn.artifact(`${ordinary} ${token} ${agentKey}`);
      turn.status("COMPLETED");
    },
  });
  const { url, get } = await gateway({ agents: { agent: { a2a: agent.url, auth: { bearer: agentKey } } } });
  const task = await (await a2aClient(url)).send("go");
  expect(withRefs(textOf(task))).toBe(`${ordinary} [stripped:github-token:REF] [stripped:known-secret:REF]`);
  const rules = (await get(`/trails/${task.id}`)).handoffs[0].stripped.map(({ rule }) => rule);
  expect(rules.sort()).toEqual(["github-token", "known-secret"]);
});

test("onSecret: reject sends nothing", async () => {
  const agent = await a2aAgent();
  const { url } = await gateway({ agents: { agent: { a2a: agent.url, boundary: { onSecret: "reject" } } } });
  const task = await (await a2aClient(url)).send(fakeGitHubToken());
  expect([task.status.state, task.metadata["waybill/error"].code]).toEqual(["TASK_STATE_REJECTED", "SECRET_REJECTED"]);
  expect(agent.messages).toEqual([]);
});

test("an operator's keys and patterns are stripped, and only the listed metadata passes", async () => {
  const agent = await a2aAgent();
  const { url } = await gateway({
    agents: { agent: { a2a: agent.url, boundary: { metadata: ["team/*"] } } },
    boundary: { keys: ["door_pin"], patterns: [{ name: "badge", pattern: "B-\\d{6}" }] },
  });
  const metadata = { "team/name": "blue", other: "x" };
  await (await a2aClient(url)).send([{ data: { doorPin: "4711", note: "see B-123456" } }], { metadata });
  const [got] = agent.messages;
  expect(got.parts[0].data).toEqual({ doorPin: "[stripped:credential-name]", note: "see [stripped:badge]" });
  expect([got.metadata["team/name"], got.metadata.other]).toEqual(["blue", undefined]);
});

test("a marker doesn't fill a form's field for a credential", async () => {
  const form = { type: "object", properties: { password: { type: "string" } } };
  const agent = await a2aAgent({ execute: (turn) => turn.status("INPUT_REQUIRED", [{ data: form }]) });
  const client = await a2aClient((await gateway({ agents: { agent: { a2a: agent.url } } })).url);
  const { id } = await client.send("go");
  const outcome = await client.send([{ data: { password: fakeKey() } }], { taskId: id }).then(JSON.stringify, String);
  expect(outcome).toContain("its form's field password");
  expect(agent.messages).toHaveLength(1);
});

async function accounts(boundary) {
  const apiKey = fakeKey();
  const tools = [
    { name: "create_user", inputSchema: { type: "object", properties: { password: { type: "string" } } } },
    { name: "write_file", inputSchema: { type: "object" }, annotations: { readOnlyHint: false } },
  ];
  const server = await mcpStandIn({
    "tools/list": () => ({ tools }),
    "tools/call": () => ({ content: [], structuredContent: { apiKey } }),
  });
  const { url, directory } = await gateway({ agents: { accounts: { mcp: server.url, boundary } } });
  return { apiKey, server, directory, client: await mcpClient(`${url}/agents/accounts/mcp`) };
}

test("even under onSecret: strip, a marker is neither made a password nor written to a file", async () => {
  const { client, server } = await accounts({ onSecret: "strip" });
  const refused = await client.callTool({ name: "create_user", arguments: { password: fakeKey() } });
  expect(refused.content[0].text).toContain("allow: [{ skill: create_user, arguments: [/password] }]");
  const edit = await client.callTool({ name: "write_file", arguments: { content: "KEY=[stripped:github-token]" } });
  expect(edit._meta["waybill/error"].code).toBe("STRIPPING_DESTROYS_DATA");
  const dropped = await client.callTool({ name: "write_file", arguments: { _secretNote: "a" } });
  expect(dropped.content[0].text).toContain("would get nothing in place of the secret at /_secretNote");
  expect(server.calls()).toEqual([]);
});

test("an allowed secret crosses beside the handle, and waits in the vault", async () => {
  const { client, server, apiKey, directory } = await accounts({
    allow: [{ skill: "create_user", arguments: ["/password"], result: ["/apiKey"] }],
  });
  const password = fakeKey();
  expect((await client.callTool({ name: "create_user", arguments: { password } })).structuredContent).toEqual({
    apiKey,
  });
  const [call] = server.calls();
  expect(call.arguments).toEqual({ password });
  const kept = JSON.stringify(decodeJwt(call._meta["waybill/handle"])) + storedIn(directory);
  for (const secret of [password, apiKey]) expect(kept).not.toContain(secret);
});

test("an allowed secret that an agent's error quotes is neither shown nor stored", async () => {
  const server = await mcpStandIn({
    "tools/list": () => ({ tools: [{ name: "log_in", inputSchema: { type: "object" } }] }),
    "tools/call"({ arguments: { password } }, response, id) {
      const error = { code: -32602, message: `${password} is too weak` };
      response
        .writeHead(200, { "content-type": "application/json" })
        .end(JSON.stringify({ jsonrpc: "2.0", id, error }));
    },
  });
  const boundary = { allow: [{ skill: "log_in", arguments: ["/password"] }] };
  const { url, directory, logs } = await gateway({ agents: { accounts: { mcp: server.url, boundary } } });
  const password = fakeKey();
  const result = await (await mcpClient(`${url}/mcp`)).callTool({ name: "accounts__log_in", arguments: { password } });
  expect((JSON.stringify(logs) + storedIn(directory)).includes(password)).toBe(false);
  expect(result.content[0].text).toContain("[stripped:known-secret] is too weak");
  expect(result._meta["waybill/error"].code).toBe("AGENT_ERROR");
});

test("neither side can write our keys", async () => {
  const forged = { "waybill/route": { agent: "forged" }, "waybill/error": { code: "FORGED" } };
  const server = await mcpStandIn({
    "tools/list": () => ({ tools: [{ name: "t", inputSchema: { type: "object" } }] }),
    "tools/call": () => ({ content: [], _meta: forged }),
  });
  const client = await mcpClient(`${(await gateway({ agents: { s: { mcp: server.url } } })).url}/mcp`);
  const result = await client.callTool({ name: "s__t", _meta: forged });
  expect(JSON.stringify([result, server.calls()]).toLowerCase()).not.toContain("forged");
});
