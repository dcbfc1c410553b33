import { expect, test } from "vitest";
import { IN_MEMORY, SqliteDriver } from "../../adapters/node/store/sqlite.ts";
import { SqlStore } from "../../adapters/sql/store.ts";
import { Retention } from "../../src/tasks/engine/retention.ts";
import { Scheduler } from "../../src/tasks/engine/scheduler.ts";
import { later } from "../support/cleanup.js";
import { newTask } from "../support/records.js";

const retentionOf = (store) =>
  new Retention({ store, deposits: store.deposits, settings: () => ({ config: { limits: { retention: 1000 } } }) });

test("an empty store sets no alarm, and tasks that end together share one", async () => {
  const store = await SqlStore.open(new SqliteDriver(IN_MEMORY));
  later(() => store.close());
  const alarms = [];
  const scheduler = new Scheduler({
    settings: () => ({ config: { limits: { retention: 3_600_000 } } }),
    store,
    deposits: store.deposits,
    createAlarm: () => ({ wakeAt: (time) => alarms.push(time), close() {} }),
    log: expect.unreachable,
  });
  await scheduler.start(expect.unreachable, {});
  expect(alarms).toEqual([]);
  const now = Date.now();
  for (let task = 0; task < 100; task++) scheduler.ended(now + task);
  expect(alarms).toEqual([now + 3_600_000]);
});

test("a sweep deletes few tasks when calls are few, and more than end when they are many", async () => {
  const store = await SqlStore.open(new SqliteDriver(IN_MEMORY));
  later(() => store.close());
  const write = { holder: "one", handoffs: [], outcomes: [], blobs: [], jobs: [] };
  await Promise.all(Array.from({ length: 100 }, () => store.write({ ...write, task: newTask({ phase: "ended" }) })));
  const retention = retentionOf(store);
  const leftAfterSweep = () => retention.sweep(2000).then(() => store.count({ owner: "owner", parent: null }));
  expect(await leftAfterSweep()).toBe(84);
  for (let task = 0; task < 50; task++) retention.ended(2000);
  expect([await leftAfterSweep(), await leftAfterSweep()]).toEqual([18, 2]);
});

test("a secret is deleted once it was last seen longer ago than the retention", async () => {
  const store = await SqlStore.open(new SqliteDriver(IN_MEMORY));
  later(() => store.close());
  const row = (ref) => ({ ref, scope: "scope", agent: "agent", body: ref });
  await store.deposits.put(
    "owner",
    [row("old"), row("renewed")].map((one) => ({ ...one, isWatched: true })),
    1000,
  );
  await store.deposits.put("owner", [{ ...row("renewed"), isWatched: false }], 1500);
  const retention = retentionOf(store);
  await retention.sweep(2000);
  expect(await store.deposits.watched("scope", 0, 9)).toEqual([row("renewed")]);
  expect(retention.dueAt).toBe(2500);
});
