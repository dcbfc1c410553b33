import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { SqliteDriver } from "../../../adapters/node/store/sqlite.ts";
import { later } from "../../support/cleanup.js";
import { message, rpc } from "../../support/clients.js";
import { inboxCaller, plainWorker } from "../../support/inbox.js";
import { nodeGateway } from "../../support/node-gateway.js";
import { stateOf } from "../../support/tool-tasks.js";

test("a store that fails before a handoff is recorded fails no task: a new one is refused, and a stored one waits", async () => {
  const { url, directory } = await nodeGateway({ agents: { jobs: { inbox: {} } } });
  const [caller, worker] = [inboxCaller(url, "jobs"), plainWorker(url, "jobs")];
  const database = new SqliteDriver(`${directory}/.waybill/state.db`);
  later(() => database.close());
  // A trigger stands in for an outage that ends before the task's own commit.
  const fail = () =>
    database.exec("CREATE TRIGGER outage BEFORE INSERT ON inbox_items BEGIN SELECT RAISE(ABORT, 'down'); END");
  const recover = () => database.exec("DROP TRIGGER outage");

  fail();
  const params = { message: message("paint", { messageId: "once" }), configuration: { returnImmediately: true } };
  const { error } = await rpc(`${url}/agents/jobs/a2a`, "SendMessage", params);
  expect(JSON.stringify(error)).toContain("STORE_UNAVAILABLE");
  recover();
  const task = await caller.start("paint", { messageId: "once" });
  await worker.report(await worker.claim(), "input_required", "Which colour?");
  await caller.reaches(task, "input_required");

  fail();
  await caller.start("red", { taskId: task.id });
  await sleep(200);
  expect(stateOf(await caller.get(task))).toBe("working");
  recover();
  await worker.report(await worker.claim(), "completed", "painted");
  await caller.reaches(task, "completed");
});
