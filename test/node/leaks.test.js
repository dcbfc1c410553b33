import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { decodeJwt } from "jose";
import { expect, test } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { a2aCaller, DIALECTS } from "../support/a2a-callers.js";
import { scratchFolder } from "../support/cleanup.js";
import { a2aClient, ERAS, mcpClient, textOf } from "../support/clients.js";
import { storedIn, toolsOf } from "../support/file-server.js";
import { gateway } from "../support/gateway.js";
import { mcpStandIn, standIn } from "../support/http.js";
import { issuer } from "../support/issuer.js";
import { fakeGitHubToken, fakeKey, markersIn, randomText, withRefs } from "../support/secrets.js";
import { callerSpan, collectorStandIn, metricsText } from "../support/telemetry.js";

const GOSSIP = fileURLToPath(new URL("../support/gossiping-server.js", import.meta.url));

/** The secrets whose ends are in what was seen, logged or stored. */
function leaked(secrets, seen, { directory, logs }) {
  const all = JSON.stringify([seen, logs]) + storedIn(directory);
  return secrets.filter((secret) => all.includes(secret.slice(-12)));
}

test("marked secrets reach no agent, caller, handle, file, log, span or metric", async () => {
  const [known, token, password, keyLine] = [fakeKey(), fakeGitHubToken(), fakeKey(), randomText(64)];
  const [collector, collectorKey] = [await collectorStandIn(), fakeKey()];
  const text = `see ${known} and ${token} and ${collectorKey} here`;
  const data = { [token]: text, password: { value: password }, _secretNote: password };
  const parts = [{ text }, { data }, { raw: btoa(text) }, { url: `https://files.example/a?k=${known}` }];
  const agent = await a2aAgent({
    streaming: true,
    card: { description: text },
    execute(turn) {
      turn.status("WORKING", text);
      turn.artifact(parts);
      turn.status(turn.isAnswer ? "COMPLETED" : "INPUT_REQUIRED", parts);
    },
  });
  const server = await mcpStandIn({
    initialize: () => ({
      protocolVersion: "2025-11-25",
      capabilities: { tools: {}, resources: {}, prompts: {} },
      serverInfo: { name: "stand-in", version: "1" },
    }),
    "tools/list": () => ({ tools: [{ name: "t", description: text, inputSchema: { type: "object" } }] }),
    "tools/call": () => ({ content: [{ type: "text", text }], structuredContent: data }),
    "resources/list": () => ({ resources: [{ uri: "file:///a", name: text }] }),
    "resources/read": ({ uri }) => ({ contents: [{ uri, blob: btoa(text) }] }),
    "prompts/list": () => ({ prompts: [{ name: "p" }] }),
    "prompts/get": () => ({ messages: [{ role: "user", content: { type: "text", text } }] }),
  });
  const fence = (word) => `-----${word} PRIVATE KEY-----`;
  const lastWords = [text, fence("BEGIN"), keyLine, fence("END")].join("\n");
  const { url, directory, logs, agents, close } = await gateway({
    telemetry: { endpoint: collector.url, headers: { "x-team": collectorKey } },
    agents: {
      agent: { a2a: agent.url },
      server: { mcp: server.url, boundary: { onSecret: "strip" } },
      child: {
        command: process.execPath,
        args: ["-e", "console.error(process.env.WORDS)", "--", `--token=${known}`],
        env: { WORDS: lastWords },
      },
      thrower: () => Promise.reject(new Error(text)),
    },
  });
  const [a2a, mcp] = await Promise.all([a2aClient(`${url}/agents/agent`), mcpClient(`${url}/agents/server/mcp`)]);
  const asked = await a2a.send([...parts, { text: text.repeat(400) }], {
    metadata: { ...data, traceparent: callerSpan().traceparent, tracestate: `a=${known}` },
  });
  const received = [
    asked,
    await a2a.send(parts, { taskId: asked.id }),
    await (await a2aClient(`${url}/agents/thrower`)).send(text),
    await (await fetch(`${url}/agents`)).json(),
    await mcp.listTools(),
    await mcp.callTool({ name: "t", arguments: data }),
    await mcp.readResource({ uri: "file:///a" }),
    await mcp.getPrompt({ name: "p", arguments: { text } }),
    await metricsText(url),
  ];
  const stored = storedIn(directory);
  await close();
  expect(received.at(-1)).toContain('rule="known-secret"');
  expect(collector.spans()).toHaveLength(7);
  expect([agent.messages.length, server.calls().length]).toEqual([2, 1]);

  const handles = [...agent.messages.map(({ metadata }) => metadata), server.calls()[0]._meta];
  const claims = handles.map((metadata) => decodeJwt(metadata["waybill/handle"]));
  const seen =
    JSON.stringify([received, agent.requests, server.requests, claims, logs, agents, collector.spans()]) + stored;
  expect(JSON.stringify(logs)).toContain("[stripped:private-key]");
  expect([known, token, password, keyLine, collectorKey, btoa(text)].filter((secret) => seen.includes(secret))).toEqual(
    [],
  );
});

test("secrets that are split between chunks reach no stream and no webhook", async () => {
  const [known, token] = [fakeKey(), fakeGitHubToken()];
  const pieces = `see ${known} and ${token} here`.match(/.{1,5}/g);
  const agent = await a2aAgent({
    streaming: true,
    execute(turn) {
      for (const [index, piece] of pieces.entries()) turn.artifact(piece, { append: index > 0 });
      for (const piece of pieces) turn.status("WORKING", piece);
      turn.status("COMPLETED");
    },
  });
  const hook = await standIn(() => ({}));
  const running = await gateway({
    agents: { agent: { a2a: agent.url, auth: { bearer: known } } },
    egress: { allow: ["127.0.0.1"] },
  });
  const caller = await a2aCaller(running.url, DIALECTS[0]);
  const streamed = [];
  const configuration = { taskPushNotificationConfig: { url: hook.url } };
  for await (const event of caller.stream("go", { configuration })) streamed.push(event);
  const pushed = () => hook.requests.map(({ body }) => body);
  await expect.poll(() => JSON.stringify(pushed().at(-1)), { timeout: 20_000 }).toContain("TASK_STATE_COMPLETED");

  const joined = [streamed, pushed()].flatMap((events) => [
    textOf({ artifacts: events.flatMap(({ artifactUpdate }) => artifactUpdate?.artifact ?? []) }),
    textOf({ artifacts: events.flatMap(({ statusUpdate }) => statusUpdate?.status.message ?? []) }),
  ]);
  for (const text of joined.slice(0, 2))
    expect(withRefs(text)).toBe("see [stripped:known-secret:REF] and [stripped:github-token:REF] here");
  expect(leaked([known, token], [joined, streamed, pushed()], running)).toEqual([]);
});

test.each(ERAS)("a question to a %s MCP client and its answer cross without their secrets", async (era) => {
  const [asked, answered] = [fakeGitHubToken(), fakeGitHubToken()];
  const agent = await a2aAgent({
    execute: (turn) => (turn.isAnswer ? turn.status("COMPLETED") : turn.status("INPUT_REQUIRED", `Is it ${asked}?`)),
  });
  const running = await gateway({ agents: { agent: { a2a: agent.url } } });
  const client = await mcpClient(`${running.url}/mcp`, { era, capabilities: { elicitation: { form: {} } } });
  const questions = [];
  client.setRequestHandler(era === "modern" ? "elicitation/create" : ElicitRequestSchema, ({ params }) => {
    questions.push(params);
    return { action: "accept", content: { answer: `No, ${answered}` } };
  });
  const result = await client.callTool({ name: "agent__echo", arguments: { message: "go" } });
  expect(withRefs(questions[0].message)).toBe("Is it [stripped:github-token:REF]?");
  expect(agent.messages[1].parts[0].text).toBe("No, [stripped:github-token]");
  const claims = decodeJwt(agent.messages[1].metadata["waybill/handle"]);
  expect(leaked([asked, answered], [questions, result, agent.requests, claims], running)).toEqual([]);
});

test("a caller's credential doesn't come back in a reply, nor in a failed handoff's error", async () => {
  const [server, key, token] = [await issuer(), fakeKey(), fakeGitHubToken()];
  const secrets = [key, token];
  const agent = await a2aAgent({ execute: (turn) => turn.reply(secrets.join(" ")) });
  const failing = await mcpStandIn({
    "tools/list": () => ({ tools: [{ name: "t", inputSchema: { type: "object" } }] }),
    "tools/call": (_, response, id) => {
      const error = { code: -32603, message: secrets.join(" "), data: secrets };
      response
        .writeHead(200, { "content-type": "application/json" })
        .end(JSON.stringify({ jsonrpc: "2.0", id, error }));
    },
  });
  const running = await gateway({
    agents: { agent: { a2a: agent.url }, failing: { mcp: failing.url } },
    callers: { me: { key, allow: ["*"] } },
    oauth: { issuer: server.url, scopes: { read: { allow: "*" } } },
  });
  const jwt = await server.mint({ aud: running.url, scope: "read" });
  secrets.push(jwt);
  for (const credential of [key, jwt]) {
    const client = await mcpClient(`${running.url}/mcp`, { key: credential });
    for (const name of ["agent__echo", "failing__t"]) {
      const outcome = await client.callTool({ name, arguments: { message: "go" } }).then(JSON.stringify, String);
      expect(outcome).toMatch(/\[stripped:known-secret[:\w]*\] \[stripped:github-token[:\w]*\]/);
      expect(leaked(secrets, outcome, running)).toEqual([]);
    }
  }
});

test("a child's log and last words show no secret that it was given, held or restored", async () => {
  const [allowed, restored] = [`${fakeKey()}"`, fakeKey()];
  const file = `${scratchFolder()}/.env`;
  writeFileSync(file, `DB_PASSWORD=${restored}`);
  const boundary = { allow: { skill: "tell", arguments: "/password" } };
  const agents = { child: { command: process.execPath, args: [GOSSIP, file], boundary } };
  const running = await gateway({ agents });
  const call = toolsOf(await mcpClient(`${running.url}/mcp`), "child");
  const [marker] = markersIn((await call("tell")).text);
  await call("tell", { password: allowed, note: `was ${marker}` });
  const died = await call("tell", { exit: true });
  expect(died.text).toContain("heard [stripped:known-secret] and was [stripped:known-secret]");
  expect(JSON.stringify(running.logs)).toContain("heard [stripped:known-secret] and was [stripped:known-secret]");
  expect(leaked([allowed.slice(0, -1), restored], died, running)).toEqual([]);
});
