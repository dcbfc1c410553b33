import { expect, test, vi } from "vitest";
import { SqliteDriver } from "../../adapters/node/store/sqlite.ts";
import { SqlStore } from "../../adapters/sql/store.ts";
import { timerAlarm } from "../../src/io/alarm.ts";
import { Scheduler } from "../../src/tasks/engine/scheduler.ts";
import { later } from "../support/cleanup.js";
import { newTask } from "../support/records.js";
import { NOTHING } from "./contract.js";

test.each([
  ["whose kind is unknown", {}],
  ["whose handler throws", { mail: () => Promise.reject(new Error("No stamp.")) }],
])("a job %s stays, with the attempt counted and a later time", async (_, handlers) => {
  const store = await SqlStore.open(new SqliteDriver(":memory:"));
  later(() => store.close());
  const job = { kind: "mail", lane: "lane", number: 1, owner: "owner", wakeAt: 1, attempts: 3, body: "letter" };
  const task = newTask({
    phase: "ended",
    status: { state: "TASK_STATE_COMPLETED", timestamp: new Date().toISOString() },
  });
  await store.write({ ...NOTHING, task, jobs: [job] });
  const [log, settings] = [vi.fn(), () => ({ config: { limits: { retention: 3_600_000 } } })];
  const scheduler = new Scheduler({ settings, store, deposits: store.deposits, createAlarm: timerAlarm, log });
  const startedAt = Date.now();
  await scheduler.start(async () => {}, handlers);
  await scheduler.close();

  const [kept] = await store.dueJobs(Date.now() + 60_000, 9);
  expect(kept).toMatchObject({ kind: "mail", attempts: 4, body: "letter" });
  expect(kept.wakeAt).toBeGreaterThanOrEqual(startedAt + 8000);
  expect(log).toHaveBeenCalledWith("error", expect.stringContaining("A mail job failed"));
});
