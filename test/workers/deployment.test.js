import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { decodeJwt } from "jose";
import { expect, inject, test } from "vitest";
import { unstable_readConfig } from "wrangler";
import { settingsOf } from "../../adapters/workers/settings.ts";
import { verifyHandle } from "../../protocol/handle/index.ts";
import { a2aAgent } from "../support/a2a-agent.js";
import { a2aClient, bearer, ERAS, mcpClient, rpc, textOf } from "../support/clients.js";
import { ROOT } from "../support/command.js";
import { closedPort } from "../support/http.js";
import { mcpServer } from "../support/mcp-server.js";
import { nodeGateway } from "../support/node-gateway.js";
import { fakeKey } from "../support/secrets.js";
import { startWorker } from "../support/worker-runtime.js";
import { build } from "./build.js";

const key = fakeKey();
const callers = { me: { key, allow: "*" } };
const agents = { agent: { a2a: (await a2aAgent()).url } };

/** A stand-in for an A2A agent that is a Worker. It answers with the URL that it was called at. */
const AGENT_WORKER = `export default {
  async fetch(request) {
    const supportedInterfaces = [{ url: new URL(request.url).origin, protocolBinding: "JSONRPC", protocolVersion: "1.0" }];
    if (request.method === "GET") return Response.json({ name: "Bound", supportedInterfaces, skills: [{ id: "where" }] });
    const message = { messageId: "reply", role: "ROLE_AGENT", parts: [{ text: request.url }] };
    return Response.json({ jsonrpc: "2.0", id: (await request.json()).id, result: { message } });
  },
};`;

test("the bundle is under 800 KiB gzipped", () => {
  expect(gzipSync(readFileSync(inject("bundle").path)).length).toBeLessThan(800 * 1024);
});

test.each(["wrangler.toml", "examples/worker/wrangler.toml"])(
  "%s stores our logs, but no request's headers",
  (file) => {
    const { observability } = unstable_readConfig({ config: ROOT + file });
    expect(observability).toMatchObject({ enabled: true, logs: { invocation_logs: false } });
  },
);

test("the example is a Worker of its own with the gateway in it", async () => {
  const config = `${ROOT}examples/worker/wrangler.toml`;
  const settings = unstable_readConfig({ config });
  expect(settings.compatibility_flags).toEqual(inject("bundle").runtime.compatibilityFlags);
  const { url } = await startWorker({
    script: await build("index", "--config", config),
    vars: { ...settings.vars, TOOLS_URL: (await mcpServer()).url, MY_KEY: key },
  });
  expect(await (await fetch(`${url}/hello`)).text()).toContain("my own Worker");
  for (const era of ERAS) {
    const client = await mcpClient(`${url}/mcp`, { era, key });
    expect((await client.callTool({ name: "tools__add", arguments: { a: 1, b: 2 } })).content[0].text).toBe("3");
  }
});

test("a configuration goes on in further variables, and handles name the request's origin", async () => {
  const agent = await a2aAgent();
  const { url } = await startWorker({
    config: "agents:",
    vars: {
      WAYBILL_CONFIG_2: `  agent: { a2a: "${agent.url}" }`,
      WAYBILL_CONFIG_3: `callers: ${JSON.stringify(callers)}`,
    },
  });
  await (await a2aClient(url, { key })).send("hi");
  const options = { jwks: `${url}/.well-known/jwks.json`, audience: agent.url, issuer: url };
  expect((await verifyHandle(agent.messages[0].metadata["waybill/handle"], options)).sub).toBe("me");
});

test("an agent may be a service binding, which Node refuses", async () => {
  // Nothing listens at either address.
  const [{ url: nowhere }, server] = [await closedPort(), await mcpServer()];
  const bound = { agent: { a2a: nowhere, binding: "AGENT" }, tools: { mcp: `${nowhere}/mcp`, binding: "TOOLS" } };
  const TOOLS = `export default { fetch: (request) => fetch("${server.url}", request) };`;
  const { url } = await startWorker({ config: { agents: bound, callers }, services: { AGENT: AGENT_WORKER, TOOLS } });
  const client = await a2aClient(url, { key });
  expect((await client.send("hi", { skill: "agent__where" })).parts).toEqual([{ text: `${nowhere}/` }]);
  expect(textOf(await client.send([{ data: { a: 1, b: 2 } }], { skill: "tools__add" }))).toBe("3");
  await expect(nodeGateway({ agents: bound })).rejects.toThrow("The binding AGENT exists on Workers alone");
});

test.each([
  ["no configuration", { vars: { WAYBILL_CONFIG: undefined } }, "wrangler secret put WAYBILL_CONFIG"],
  ["no callers", { config: { agents } }, "needs callers or oauth"],
  ["no keys", { vars: { WAYBILL_VAULT_KEY: undefined } }, "waybill keys new"],
  ["a command", { config: { agents: { local: { command: "server" } }, callers } }, "Serve it over HTTP"],
  ["a broker", { config: { agents: { a: { inbox: { transport: "redis://127.0.0.1" } } }, callers } }, "run on Node"],
  ["a missing binding", { config: { agents: { a: { ...agents.agent, binding: "A" } }, callers } }, "wrangler.toml"],
  ["a misspelt setting", { config: "agents:\n  a: { pool: [] }\ncalers: {}" }, /WAYBILL_CONFIG:3.*callers/],
])("with %s, it refuses to serve and says what to do", async (_, options, advice) => {
  const { url } = await startWorker({ config: { agents, callers }, ...options });
  const response = await fetch(`${url}/.well-known/agent-card.json`);
  expect(await response.json()).toMatchObject({ code: "INVALID_CONFIG", detail: expect.stringMatching(advice) });
});

test("an IP address in the settings is refused with the fix, unless it is loopback or only names a binding", () => {
  const secrets = { WAYBILL: {}, WAYBILL_SIGNING_KEY: "-", WAYBILL_VAULT_KEY: "-", BOUND: { fetch() {} } };
  const read = (a) => () => settingsOf({ ...secrets, WAYBILL_CONFIG: { agents: { a }, callers } });
  for (const host of ["192.0.2.7", "10.0.0.1:8080", "[2001:db8::1]"]) {
    expect(read({ mcp: `http://${host}/mcp` })).toThrow(/agents\.a: .*IP address.*DNS record/);
    expect(read({ model: { url: `http://${host}/v1`, name: "m" } })).toThrow("IP address");
    expect(read({ a2a: `http://${host}`, binding: "BOUND" })).not.toThrow();
  }
  for (const host of ["127.0.0.1", "[::1]", "agent.example"]) expect(read({ a2a: `http://${host}` })).not.toThrow();
});

test("a range in egress.allow lets a caller name no local host", async () => {
  const { url } = await startWorker({ config: { agents, callers, egress: { allow: ["10.0.0.0/8"] } } });
  const params = { taskId: "no-such-task", url: "http://hooks.internal/" };
  const { error } = await rpc(`${url}/a2a`, "CreateTaskPushNotificationConfig", params, bearer(key));
  expect(error.message).toContain("egress.allow");
});

test("with a key that is none, it refuses to serve and logs what to do", async () => {
  const { url, logs } = await startWorker({ config: { agents, callers }, vars: { WAYBILL_SIGNING_KEY: "nonsense" } });
  expect((await (await fetch(`${url}/.well-known/agent-card.json`)).json()).detail).toContain("Its log says why");
  await expect.poll(() => JSON.stringify(logs), { timeout: 15_000 }).toContain("waybill keys new");
});

const PLATFORMS = {
  Node: (settings, port = 0) => nodeGateway({ ...settings, listen: `127.0.0.1:${port}` }),
  Workers: (config, port) => startWorker({ config, port }),
};

test.each([
  ["Node", "Workers"],
  ["Workers", "Node"],
])("a gateway on %s hands off to a peer on %s, with a part that spills", async (from, to) => {
  const [agent, peerKey, place] = [await a2aAgent(), fakeKey(), await closedPort()];
  const peers = { east: { issuer: place.url, key: peerKey, allow: "*" } };
  const west = await PLATFORMS[to]({ agents: { agent: { a2a: agent.url } }, peers });
  await PLATFORMS[from]({ agents: { west: { a2a: west.url, auth: { bearer: peerKey } } }, callers }, place.port);
  const text = "word ".repeat(30_000);
  expect(textOf(await (await a2aClient(place.url, { key })).send(text, { skill: "west__agent__echo" }))).toBe(text);
  expect(decodeJwt(agent.messages[0].metadata["waybill/handle"])).toMatchObject({
    iss: west.url,
    sub: expect.stringMatching(/^east\/\w+$/),
    path: ["west"],
    parents: [expect.any(String)],
  });
});
