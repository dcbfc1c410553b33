import { writeFileSync } from "node:fs";
import { decodeJwt } from "jose";
import { expect, test } from "vitest";
import { scratchFolder } from "../support/cleanup.js";
import { a2aClient, textOf } from "../support/clients.js";
import { waybill } from "../support/command.js";
import { calling, cast, contentsOf } from "../support/model-agents.js";
import * as team from "../support/team-agents.js";

const { finish, LATER, PATIENT, stateOf } = team;
const call = (agent) => [`${agent}__echo`, { message: "go" }];

test("after each kill -9 the loop goes on: no stored step is asked again, and no finished tool runs again", async () => {
  const agents = await team.started({ quick: team.sayer("one"), slow: team.puppet(), asker: team.asker() });
  const { model, play } = await cast();
  const chats = play(
    "lead",
    calling(call("quick"), call("slow")),
    calling(call("asker")),
    { text: "Lost in the crash. ", ends: "hangs" },
    "Done.",
  );
  const cwd = scratchFolder();
  const lead = { model: model("lead"), tools: Object.keys(agents) };
  const settings = { listen: "127.0.0.1:0", agents: { ...team.settingsOf(agents), lead } };
  writeFileSync(`${cwd}/waybill.yaml`, JSON.stringify(settings));
  let run;
  let client;
  async function restart() {
    await run?.kill("SIGKILL");
    run = waybill(["serve"], { cwd });
    client = await a2aClient(`${await run.ready()}/agents/lead`);
  }

  await restart();
  const { id } = await client.send("go", LATER);
  const shown = async () => textOf({ artifacts: [], ...(await client.get(id)) });
  const turn = await agents.slow.next();
  await expect.poll(shown, PATIENT).toBe("one");
  // Once its chunk shows, the gateway has stored where to find the slow tool's work.
  turn.artifact("two\n");
  const step = decodeJwt(turn.message.metadata["waybill/handle"]).task;
  await expect.poll(async () => (await client.get(step)).artifacts?.length, PATIENT).toBe(1);
  await restart();
  finish(turn);
  await expect.poll(async () => stateOf(await client.get(id)), PATIENT).toBe("INPUT_REQUIRED");
  await client.send("red", { taskId: id, ...LATER });
  await expect.poll(shown, PATIENT).toContain("Lost");
  await restart();

  await expect.poll(async () => stateOf(await client.get(id)), PATIENT).toBe("COMPLETED");
  expect(await shown()).toBe("Done.");
  expect(chats).toHaveLength(4);
  expect(chats[3]).toEqual(chats[2]);
  expect(contentsOf(chats[3], "tool")).toEqual(["one", "two\n", "painted red"]);
  expect(Object.values(agents).map(({ messages }) => messages.length)).toEqual([1, 1, 2]);
}, 60_000);
