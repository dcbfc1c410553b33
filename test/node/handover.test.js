import { writeFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { scratchFolder } from "../support/cleanup.js";
import { a2aClient, textOf } from "../support/clients.js";
import { waybill } from "../support/command.js";

const PATIENT = { timeout: 15_000 };

/** An agent that makes some parts, says so, and completes when told to. */
async function pausingAgent(name, parts) {
  let finish;
  const finished = new Promise((resolve) => (finish = resolve));
  const agent = await a2aAgent({
    streaming: true,
    async execute(turn) {
      turn.artifact(parts);
      turn.status("WORKING", [{ text: name }, { data: {} }]);
      await finished;
      turn.status("COMPLETED");
    },
  });
  return { ...agent, finish };
}

test("a handover survives kill -9 before it is made and after, and no agent is sent the task twice", async () => {
  const first = await pausingAgent("first", [{ text: "rain" }, { data: { "waybill/handoff": { to: "next" } } }]);
  const next = await pausingAgent("next", "booked");
  const cwd = scratchFolder();
  const agents = { first: { a2a: first.url, handsOffTo: ["next"] }, next: { a2a: next.url } };
  writeFileSync(`${cwd}/waybill.yaml`, JSON.stringify({ listen: "127.0.0.1:0", agents }));
  let run;
  const restart = async () => {
    await run?.kill("SIGKILL");
    run = waybill(["serve"], { cwd });
    return a2aClient(`${await run.ready()}/agents/first`);
  };

  let client = await restart();
  const { id } = await client.send("go", { configuration: { returnImmediately: true } });
  for (const [name, agent] of Object.entries({ first, next })) {
    await vi.waitFor(async () => expect((await client.get(id)).status.message.parts[0].text).toBe(name), PATIENT);
    client = await restart();
    agent.finish();
  }
  await vi.waitFor(async () => expect((await client.get(id)).status.state).toBe("TASK_STATE_COMPLETED"), PATIENT);
  expect(textOf(await client.get(id))).toBe("rainbooked");
  expect([first.messages.length, next.messages.length]).toEqual([1, 1]);
});
