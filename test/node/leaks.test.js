import { readdirSync, readFileSync } from "node:fs";
import { decodeJwt } from "jose";
import { expect, test } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { a2aClient, mcpClient } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { mcpStandIn } from "../support/http.js";
import { fakeGitHubToken, fakeKey, randomText } from "../support/secrets.js";

test("marked secrets reach no agent, caller, handle, file or log", async () => {
  const [known, token, password, keyLine] = [fakeKey(), fakeGitHubToken(), fakeKey(), randomText(64)];
  const text = `see ${known} and ${token} here`;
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
  const { url, directory, logs, agents } = await gateway({
    agents: {
      agent: { a2a: agent.url },
      server: { mcp: server.url },
      child: {
        command: process.execPath,
        args: ["-e", "console.error(process.env.WORDS)", "--", `--token=${known}`],
        env: { WORDS: lastWords },
      },
      thrower: () => Promise.reject(new Error(text)),
    },
  });
  const [a2a, mcp] = await Promise.all([a2aClient(`${url}/agents/agent`), mcpClient(`${url}/agents/server/mcp`)]);
  const asked = await a2a.send([...parts, { text: text.repeat(400) }], { metadata: data });
  const received = [
    asked,
    await a2a.send(parts, { taskId: asked.id }),
    await (await a2aClient(`${url}/agents/thrower`)).send(text),
    await (await fetch(`${url}/agents`)).json(),
    await mcp.listTools(),
    await mcp.callTool({ name: "t", arguments: data }),
    await mcp.readResource({ uri: "file:///a" }),
    await mcp.getPrompt({ name: "p", arguments: { text } }),
  ];
  expect([agent.messages.length, server.calls().length]).toEqual([2, 1]);

  const handles = [...agent.messages.map(({ metadata }) => metadata), server.calls()[0]._meta];
  const claims = handles.map((metadata) => decodeJwt(metadata["waybill/handle"]));
  const files = readdirSync(`${directory}/.waybill`).map((file) =>
    readFileSync(`${directory}/.waybill/${file}`, "latin1"),
  );
  const seen = JSON.stringify([received, agent.requests, server.requests, claims, logs, agents]) + files.join("");
  expect(JSON.stringify(logs)).toContain("[stripped:private-key]");
  expect([known, token, password, keyLine, btoa(text)].filter((secret) => seen.includes(secret))).toEqual([]);
});
