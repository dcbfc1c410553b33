import { describe, expect, test } from "vitest";
import { ERAS, mcpClient, textOf } from "../support/clients.js";
import { conversationTests } from "../support/conversations.js";
import { gateway, platform } from "../support/gateway.js";
import { mcpServer } from "../support/mcp-server.js";
import { talkingServer, withSessions } from "../support/server-sessions.js";
import { registerTalkingTools } from "../support/talking-tools.js";
import { codeOf, eventually, sseServer, stateOf, toolCaller } from "../support/tool-tasks.js";

describe.each(ERAS)("a %s server over Streamable HTTP", (era) => {
  conversationTests(era, async () => ({ mcp: (await talkingServer(era)).url }));
});

describe("a server over HTTP+SSE", () => {
  conversationTests("legacy", async () => ({
    mcp: (await sseServer((server) => registerTalkingTools(server, "legacy"))).url,
  }));
});

test("progress keeps a call alive past its idleTimeout, and silence ends it", async () => {
  const server = await talkingServer("legacy");
  const caller = toolCaller(await gateway({ agents: { tools: { mcp: server.url, idleTimeout: "2s" } } }));
  const [talking, silent] = await Promise.all([caller.call("count", { to: 25, every: 100 }), caller.call("hang")]);
  expect(textOf(talking)).toBe("counted");
  expect(codeOf(silent)).toBe("TIMEOUT");
  await eventually(async () => expect(textOf(await caller.call("seen"))).toContain("hang stopped"));
});

test("a legacy server's log messages reach a caller from the level that it asked for", async () => {
  const register = ({ server }, tools) => {
    server.registerCapabilities({ logging: {} });
    tools.registerTool("chat", {}, async ({ sendNotification }) => {
      for (const level of ["debug", "warning", "warning"]) {
        await sendNotification({ method: "notifications/message", params: { level, data: level } });
      }
      return { content: [] };
    });
  };
  const server = await mcpServer({ era: "legacy", register: (tools) => register(tools, tools) });
  const waybill = await gateway({ agents: { tools: { mcp: server.url } } });
  const client = await mcpClient(`${waybill.url}/agents/tools/mcp`);
  const heard = [];
  client.setNotificationHandler("notifications/message", ({ params }) => heard.push(params.data));
  await client.callTool({ name: "chat", _meta: { "io.modelcontextprotocol/logLevel": "info" } });
  expect(heard).toEqual(["warning", "warning"]);
});

describe("sessions with a stateful server", () => {
  test("each caller has its own, beside the one for discovery, and all end with the gateway", async () => {
    const { server, waybill, ofCallers, as } = await withSessions(["ann", "bob"]);
    const [ann, bob] = await Promise.all([as("ann").call("paint"), as("bob").call("paint")]);
    expect(ofCallers()).toBe(2);
    expect(textOf(await as("bob").answer(bob, "blue"))).toContain("blue");
    expect(textOf(await as("ann").answer(ann, "red"))).toContain("red");
    await waybill.close();
    if (platform.closesGracefully) await eventually(() => expect(server.sessions.size).toBe(0));
  });

  test("the longest idle one makes room, and a busy one never does", async () => {
    // On Workers the limit is each shard's, and these two names share one.
    const { ofCallers, as } = await withSessions(["ann", "cat"], { sessions: 1 });
    await as("ann").call("pid");
    expect(stateOf(await as("cat").call("paint"))).toBe("input_required");
    expect(ofCallers()).toBe(1);
    expect(codeOf(await as("ann").call("pid"))).toBe("LIMIT_REACHED");
  });

  test("one that the server has forgotten is opened again", async () => {
    const { server, as } = await withSessions(["ann"]);
    await as("ann").call("pid");
    server.sessions.clear();
    expect(stateOf(await as("ann").call("pid"))).toBe("completed");
  });
});
