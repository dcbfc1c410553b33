import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { a2aClient, ERAS, textOf } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { mcpServer } from "../support/mcp-server.js";
import { registerTalkingTools } from "../support/talking-tools.js";
import { codeOf, eventually, stateOf, toolCaller } from "../support/tool-tasks.js";

const SERVER = fileURLToPath(new URL("../support/talking-server.js", import.meta.url));
const limits = { replyBytes: "100kB" };

test("a child that keeps crashing rests longer before each start", async () => {
  // The child says when it started. A lower bound on the pause holds however slow the machine is.
  const preload = 'data:text/javascript,console.error("started", Math.round(performance.timeOrigin))';
  const tools = { command: process.execPath, args: ["--import", preload, SERVER, "legacy"] };
  const waybill = await gateway({ agents: { tools } });
  const caller = toolCaller(waybill);
  for (const rest of [100, 200, 400, 800]) {
    const before = Date.now();
    expect(codeOf(await caller.call("crash"))).toBe("OUTCOME_UNKNOWN");
    expect(stateOf(await caller.call("pid"))).toBe("completed");
    const [, startedAt] = /started (\d+)/.exec(waybill.logs.findLast(({ message }) => /started/.test(message)).message);
    expect(startedAt - before).toBeGreaterThan(rest - 10);
  }
});

test.each(ERAS)("an oversized reply from a %s server over HTTP fails its own call alone", async (era) => {
  const seen = [];
  const server = await mcpServer({ era, register: (tools) => registerTalkingTools(tools, era, seen) });
  const caller = toolCaller(await gateway({ agents: { tools: { mcp: server.url } }, limits }));
  const waiting = await caller.start("hang");
  await eventually(() => expect(seen).toEqual(["hang began"]));
  expect(codeOf(await caller.call("bulk", { bytes: 300_000 }))).toBe("REPLY_TOO_LARGE");
  expect(textOf(await caller.call("bulk", { bytes: 3 }))).toBe("ab ");
  expect([stateOf(await caller.get(waiting)), seen]).toEqual(["working", ["hang began"]]);
});

test.each([true, false])(
  "an oversized reply from an A2A agent fails its own call alone (streaming: %s)",
  async (streaming) => {
    const agent = await a2aAgent({ streaming });
    const client = await a2aClient((await gateway({ agents: { agent: { a2a: agent.url } }, limits })).url);
    const [large, small] = await Promise.all([client.send("ab ".repeat(100_000)), client.send("ab")]);
    expect([codeOf(large), textOf(small), textOf(await client.send("next"))]).toEqual([
      "REPLY_TOO_LARGE",
      "ab",
      "next",
    ]);
  },
);
