import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { scratchFolder } from "../support/cleanup.js";
import { a2aClient, textOf } from "../support/clients.js";
import { waybill } from "../support/command.js";
import { nodeGateway } from "../support/node-gateway.js";

test("a backup that is made under load holds all that was acknowledged before it, and serves", async () => {
  const agent = await a2aAgent({
    execute(turn) {
      turn.artifact("done");
      turn.status("COMPLETED");
    },
  });
  const settings = { agents: { clerk: { a2a: agent.url } } };
  const { url, directory } = await nodeGateway(settings);
  const client = await a2aClient(url);
  const before = await client.send("before");

  const folder = scratchFolder();
  const backup = waybill(["store", "backup", `${folder}/saved.db`], { cwd: directory });
  while (backup.child.exitCode === null) await client.send("meanwhile");
  expect(await backup.exit).toMatchObject({ code: 0, stdout: expect.stringContaining("state.db.keys") });
  expect([readdirSync(folder), statSync(`${folder}/saved.db`).mode & 0o777]).toEqual([["saved.db"], 0o600]);

  writeFileSync(`${folder}/saved.db.keys`, readFileSync(`${directory}/.waybill/state.db.keys`));
  const restored = await nodeGateway({ ...settings, store: `sqlite:${folder}/saved.db` });
  expect(textOf(await (await a2aClient(restored.url)).get(before.id))).toBe("done");
});

test.each([
  ["over a file", ["taken", "--store", "sqlite:taken"], "exists already"],
  ["of a store that is missing", ["new.db"], "There is no store at"],
  ["of a file that is no store", ["new.db", "--store", "sqlite:taken"], "not a database"],
])("a backup %s is refused, and leaves nothing", async (_name, args, message) => {
  const cwd = scratchFolder();
  writeFileSync(`${cwd}/taken`, "Something else altogether.");
  const result = await waybill(["store", "backup", ...args], { cwd }).exit;
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
  expect([readdirSync(cwd), readFileSync(`${cwd}/taken`, "utf8")]).toEqual([["taken"], "Something else altogether."]);
});
