import { readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { scratchFolder } from "../../support/cleanup.js";
import { mcpClient, textOf } from "../../support/clients.js";
import { gateway } from "../../support/gateway.js";
import { eventually, stateOf, toolCaller } from "../../support/tool-tasks.js";

const CHILD = fileURLToPath(new URL("../../support/two-faced-child.js", import.meta.url));

const said = async (client, name) => (await client.callTool({ name })).content[0].text;

function isRunning(pid) {
  try {
    return process.kill(Number(pid), 0);
  } catch {
    return false;
  }
}

async function inFront({ delay = "", agent } = {}) {
  const folder = scratchFolder();
  const tools = { command: process.execPath, args: [CHILD, folder, delay], ...agent };
  const waybill = await gateway({ agents: { tools } });
  return {
    caller: toolCaller(waybill),
    connect: (era) => mcpClient(`${waybill.url}/agents/tools/mcp`, { era }),
    running: () => readdirSync(folder).filter(isRunning),
  };
}

test("a caller has one child, of its client's era, and a second only with a client of the other", async () => {
  const { caller, connect, running } = await inFront();
  const legacy = await connect("legacy");
  const pid = await said(legacy, "pid");
  expect(await said(legacy, "era")).toBe("legacy");
  expect(textOf(await caller.call("pid"))).toBe(pid);
  await eventually(() => expect(running()).toEqual([pid]));
  await eventually(async () => expect(await said(await connect("modern"), "only-modern")).toBe("modern"));
  expect(await said(legacy, "pid")).toBe(pid);
  expect(running()).toHaveLength(2);
});

test("a child that is slow to start still shows both of its faces", async () => {
  const { connect } = await inFront({ delay: "2100" });
  const modern = await connect("modern");
  await eventually(async () => expect(await said(modern, "era")).toBe("modern"));
  const legacy = await connect("legacy");
  // The server is described again between this client's handshake and its first call.
  await sleep(300);
  expect(await said(legacy, "era")).toBe("legacy");
});

test("a tool that fails an A2A caller for its era is not repeated, and works the next time", async () => {
  const { caller } = await inFront();
  expect(stateOf(await caller.call("paint"))).toBe("failed");
  expect(textOf(await caller.answer(await caller.call("paint"), "red"))).toBe("red");
});

test("a shared child is never started twice", async () => {
  const { connect, running } = await inFront({ agent: { isolation: "shared" } });
  const pids = [await said(await connect("legacy"), "pid"), await said(await connect("modern"), "pid")];
  expect(pids).toEqual([...running(), ...running()]);
});
