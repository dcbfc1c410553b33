import { readdirSync } from "node:fs";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, test, vi } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { later, scratchFolder } from "../support/cleanup.js";
import { ERAS } from "../support/clients.js";
import { ROOT, waybill } from "../support/command.js";
import { gateway } from "../support/gateway.js";
import { listen, mcpStandIn } from "../support/http.js";
import { SCENES, scriptedTurn } from "../support/script.js";
import { fakeKey } from "../support/secrets.js";

const skills = SCENES.map((id) => ({ id, name: id, description: id, tags: ["test"] }));
const agent = await a2aAgent({ execute: scriptedTurn, card: { skills, capabilities: { streaming: true } } });

async function stdioClient(flags, { era = "legacy", env }) {
  const mode = era === "modern" ? { pin: "2026-07-28" } : "legacy";
  const client = new Client(
    { name: "test", version: "1" },
    { versionNegotiation: { mode }, capabilities: { elicitation: {} } },
  );
  const args = [`${ROOT}dist/adapters/node/main.js`, "stdio", ...flags];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env, stderr: "ignore" }));
  later(() => client.close());
  return client;
}

test.each(ERAS)("a %s client that starts us as a command is asked questions, and can cancel", async (era) => {
  const client = await stdioClient(["--a2a", agent.url], { era, env: { HOME: scratchFolder() } });
  client.setRequestHandler("elicitation/create", ({ params }) => ({
    action: "accept",
    content: { [Object.keys(params.requestedSchema.properties)[0]]: "blue" },
  }));
  expect((await client.callTool({ name: "a2a__question", arguments: { message: "go" } })).content[0].text).toBe(
    "painted blue",
  );

  const abort = new AbortController();
  const heard = [];
  const gate = await listen(({ url }, response) => {
    heard.push(url);
    abort.abort();
    response.end();
  });
  await expect(
    client.callTool({ name: "a2a__cancel", arguments: { message: gate.url } }, { signal: abort.signal }),
  ).rejects.toThrow();
  await vi.waitFor(() => expect(heard).toEqual(["/started", "/stopped"]), 10_000);
});

test("two clients at once each get a store", async () => {
  const env = { HOME: scratchFolder() };
  for (const _ of ERAS) await stdioClient(["--a2a", agent.url], { env });
  expect(readdirSync(`${env.HOME}/.waybill`)).toEqual(expect.arrayContaining(["stdio-1.db", "stdio-2.db"]));
});

test("with --url it speaks for a key at a running gateway, mirrored arguments too", async () => {
  const inputSchema = { type: "object", properties: { region: { type: "string", "x-mcp-header": "Region" } } };
  const server = await mcpStandIn({
    "tools/list": () => ({ tools: [{ name: "where", inputSchema }] }),
    "tools/call": (call) => ({ content: [{ type: "text", text: call.arguments.region }] }),
  });
  const key = fakeKey();
  const { url } = await gateway({ agents: { s: { mcp: server.url } }, callers: { me: { key, allow: ["s"] } } });
  const client = await stdioClient(["--url", url, "--agent", "s"], { era: "modern", env: { WAYBILL_KEY: key } });
  expect((await client.callTool({ name: "where", arguments: { region: "eu" } })).content[0].text).toBe("eu");
  await expect(stdioClient(["--url", url], { env: {} })).rejects.toThrow(/needs a key/);
});

test("piped requests are answered before it exits, and a bad line costs only itself", async () => {
  const run = waybill(["stdio", "--a2a", agent.url], { env: { HOME: scratchFolder() } });
  const call = {
    jsonrpc: "2.0",
    id: 1,
    method: "tools/call",
    params: { name: "a2a__result", arguments: { message: "go" } },
  };
  run.child.stdin.end(`{nope\r\n${JSON.stringify(call)}\r\n`);
  const { code, stdout } = await run.exit;
  expect([
    code,
    ...stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
  ]).toMatchObject([0, { error: { code: -32700 } }, { id: 1, result: { content: [{ text: "done" }] } }]);
});
