import { expect, test } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { a2aClient, textOf } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { eventually, stateOf } from "../support/tool-tasks.js";

const BULK = "many words ".repeat(4000);

test("an ended task goes by age with its trail, and its blob stays while a live task names it", async () => {
  let finish;
  const finished = new Promise((resolve) => (finish = resolve));
  const agent = await a2aAgent({
    async execute(turn) {
      turn.status("WORKING");
      if (turn.message.metadata.holds) await finished;
      turn.status("COMPLETED");
    },
  });
  const { url } = await gateway({ agents: { agent: { a2a: agent.url } }, limits: { retention: "500ms" } });
  const client = await a2aClient(url);
  const statusOf = async (path) => (await fetch(url + path)).status;

  const live = await client.send(BULK, { metadata: { holds: true }, configuration: { returnImmediately: true } });
  const ended = await client.send(BULK);
  const [, claims] = agent.messages[0].metadata["waybill/handle"].split(".");
  const blob = `/blobs/${JSON.parse(Buffer.from(claims, "base64url")).payload.parts[0].ref.sha256}`;

  await eventually(() => expect(client.get(ended.id)).rejects.toThrow(/no such task/));
  expect([await statusOf(`/trails/${ended.id}`), await statusOf(blob)]).toEqual([404, 200]);
  expect(stateOf(await client.get(live.id))).toBe("working");
  finish();
  await eventually(async () => expect(await statusOf(blob)).toBe(404));
});

test("a backlog of many batches goes after a restart, with no call to prompt it", async () => {
  const agents = { agent: { a2a: (await a2aAgent()).url } };
  const waybill = await gateway({ agents });
  const client = await a2aClient(waybill.url);
  const tasks = await Promise.all(Array.from({ length: 140 }, () => client.send("old")));
  expect(textOf(await client.get(tasks[0].id))).toBe("old");
  await waybill.restart({ agents, limits: { retention: "1ms" } });
  await eventually(async () => expect((await waybill.get("/a2a/tasks?A2A-Version=1.0")).totalSize).toBe(0));
});
