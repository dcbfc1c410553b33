import { expect, test } from "vitest";
import { IN_MEMORY, SqliteDriver } from "../../adapters/node/sqlite.ts";
import { SqlStore } from "../../adapters/sql/store.ts";
import { Scheduler } from "../../src/tasks/scheduler.ts";
import { later } from "../support/cleanup.js";

test("an empty store sets no alarm, and tasks that end together share one", async () => {
  const store = await SqlStore.open(new SqliteDriver(IN_MEMORY));
  later(() => store.close());
  const alarms = [];
  const scheduler = new Scheduler({
    settings: () => ({ config: { limits: { retention: 3_600_000 } } }),
    store,
    createAlarm: () => ({ wakeAt: (time) => alarms.push(time), close() {} }),
    log: expect.unreachable,
  });
  await scheduler.start(expect.unreachable, {});
  expect(alarms).toEqual([]);
  const now = Date.now();
  for (let task = 0; task < 100; task++) scheduler.ended(now + task);
  expect(alarms).toEqual([now + 3_600_000]);
});
