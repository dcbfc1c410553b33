import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { scratchFolder } from "../support/cleanup.js";
import { a2aClient, textOf } from "../support/clients.js";
import { waybill } from "../support/command.js";
import * as team from "../support/team-agents.js";

const { finish, LATER, PATIENT, sayer, stateOf, textsOf } = team;

test("after each kill -9 a team goes on, and no finished step runs again", async () => {
  const agents = await team.started({
    first: sayer("one"),
    quick: sayer("two"),
    slow: team.puppet(),
    asker: team.asker(),
    last: a2aAgent(),
  });
  const cwd = scratchFolder();
  const teams = {
    both: { fork: ["quick", "slow"] },
    whole: { pipeline: [{ agent: "first", pass: "pointer" }, "both", "asker", "last"] },
  };
  const settings = { listen: "127.0.0.1:0", agents: { ...team.settingsOf(agents), ...teams } };
  writeFileSync(`${cwd}/waybill.yaml`, JSON.stringify(settings));
  let run;
  async function restart() {
    await run?.kill("SIGKILL");
    run = waybill(["serve"], { cwd });
    return a2aClient(`${await run.ready()}/agents/whole`);
  }

  let client = await restart();
  const { id } = await client.send("go", LATER);
  const turn = await agents.slow.next();
  turn.artifact("three.\n");
  await expect.poll(async () => textOf(await client.get(id)), PATIENT).toMatch(/^(?=.*two)(?=.*three)/s);
  client = await restart();
  finish(turn);
  await expect.poll(async () => stateOf(await client.get(id)), PATIENT).toBe("INPUT_REQUIRED");
  client = await restart();
  const task = await client.send("red", { taskId: id });

  expect(textsOf(task.artifacts[0].parts)).toEqual(expect.arrayContaining(["two", "three.\n", "painted red"]));
  expect(task.artifacts[0].parts.find(({ data }) => data).data.version).toBe(1);
  expect(Object.values(agents).map(({ messages }) => messages.length)).toEqual([1, 1, 1, 2, 1]);
});
