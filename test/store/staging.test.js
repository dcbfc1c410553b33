import { closeSync, openSync, writeSync } from "node:fs";
import fc from "fast-check";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { SqliteDriver } from "../../adapters/node/store/sqlite.ts";
import { SqlStore } from "../../adapters/sql/store.ts";
import { scratchFolder } from "../support/cleanup.js";
import { waybill } from "../support/command.js";
import { newTask } from "../support/records.js";
import { afterKill, servedStore } from "../support/staging.js";
import { NOTHING, storeContract } from "./contract.js";

const HOUR_MS = 3_600_000;
const OPEN = { ...NOTHING, wasOpen: true };
const FIRST = { version: 1, epoch: 1 };

const statusAt = (state, time) => ({ state: `TASK_STATE_${state}`, timestamp: new Date(time).toISOString() });
const ended = (task, state = "COMPLETED", time = 5) => ({ ...task, phase: "ended", status: statusAt(state, time) });
const handoffOf = ({ id, owner }, number = 1) => ({
  ...{ task: id, number, owner, agent: "agent", handle: `a.b.${number}`, outcome: "TASK_STATE_WORKING" },
  ...{ stripped: [], tickets: {}, startedAt: number },
});
const outcomeOf = (number = 1) => ({ number, state: "TASK_STATE_COMPLETED", findings: [{ path: "/", rule: "r" }] });

/** The two commits of a call. */
async function call(store, fields) {
  const task = newTask(fields);
  await store.write({ ...OPEN, task, handoffs: [handoffOf(task)] });
  await store.write({ ...OPEN, task: ended(task), lease: FIRST, outcomes: [outcomeOf()] });
  return ended(task);
}

afterEach(() => void vi.useRealTimers());

describe("the contract", () => storeContract(async () => (await servedStore()).store));

describe("while the clock stands still", () => {
  // So the store's upkeep merges nothing.
  beforeEach(() => void vi.useFakeTimers({ toFake: ["setTimeout", "Date"] }));

  test("calls are only appended, until a read needs them or there are many", async () => {
    const { store, count } = await servedStore();
    const task = await call(store, { messageId: "one" });
    await Promise.all([store.taskForMessage("owner", "two"), store.pin("owner", "new", "agent"), store.load("other")]);
    expect([count("staging"), count("tasks")]).toEqual([2, 0]);
    expect(await store.taskForMessage("owner", "one")).toBe(task.id);
    expect([count("staging"), count("tasks")]).toEqual([0, 1]);
    for (let calls = 0; calls < 60; calls++) await call(store, { metadata: { note: "x".repeat(3000) } });
    expect(count("tasks")).toBeGreaterThan(1);
    expect(count("staging") / 2 + count("tasks")).toBeCloseTo(61, -0.5);
  });

  test.each([
    ["two halves of surrogate pairs", "a\ud800", "a\ud801"],
    ["a NUL", "a\0b", "a\0b"],
  ])("a second task for a message with %s is refused, also after a failed commit", async (_name, first, second) => {
    const { store } = await servedStore();
    const task = await call(store, { messageId: first });
    const stale = store.write({ ...OPEN, task, lease: FIRST });
    await expect(stale).rejects.toMatchObject({ code: "CONFLICT" });
    await expect(call(store, { messageId: second })).rejects.toMatchObject({ code: "CONFLICT" });
  });

  test("the upkeep merges what no read has asked for", async () => {
    const { store, count } = await servedStore();
    await call(store);
    await vi.advanceTimersByTimeAsync(1000);
    expect([count("staging"), count("tasks")]).toEqual([0, 1]);
  });

  test("what was only appended outlasts a kill, and is in a backup and in a repaired store", async () => {
    const served = await servedStore();
    const task = await call(served.store);
    const expectWhole = async (directory) => {
      const { store } = await servedStore(directory);
      expect((await store.load(task.id)).snapshot).toEqual(task);
      expect(await store.handoff(task.id, 1)).toMatchObject({ outcome: "TASK_STATE_COMPLETED", handle: "a.b.1" });
      expect(await store.count({ owner: "owner", parent: null })).toBe(1);
    };
    const [killed, broken, backup] = [await afterKill(served), await afterKill(served), scratchFolder()];
    expect(killed.staged).toBe(2);
    await expectWhole(killed.directory);

    const saving = waybill(["store", "backup", `${backup}/.waybill/state.db`], { cwd: served.directory });
    expect([(await saving.exit).code, served.count("staging")]).toEqual([0, 2]);
    await expectWhole(backup);

    zero(broken, "tasks_by_end");
    expect((await waybill(["store", "repair"], { cwd: broken.directory }).exit).code).toBe(0);
    await expectWhole(broken.directory);
  });

  test.each([
    ["an index that a merge writes", "tasks_by_end", true],
    ["the staging table", "staging", false],
  ])("with %s zeroed, the store is rebuilt and serves", async (_name, table, isKept) => {
    const served = await servedStore();
    const earlier = await call(served.store);
    await served.store.count({});
    const latest = await call(served.store);
    const killed = await afterKill(served);
    zero(killed, table);
    const { store } = await servedStore(killed.directory);
    expect((await store.load(latest.id))?.snapshot).toEqual(isKept ? latest : undefined);
    for (const task of [earlier, await call(store)]) expect((await store.load(task.id)).snapshot).toEqual(task);
    expect(store.health().isDamaged).toBe(true);
  });
});

test("whatever is written and read, alone or at once, it answers as a store that stages nothing does", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  const one = fc.nat(3);
  const step = fc.oneof(
    fc.record({ does: fc.constant("begin"), task: one, handoffs: fc.nat(2) }),
    fc.record({
      does: fc.constant("go on"),
      task: one,
      handoffs: fc.nat(1),
      outcomes: fc.nat(1),
      isLong: fc.boolean(),
    }),
    fc.record({
      does: fc.constant("end"),
      task: one,
      state: fc.constantFrom("COMPLETED", "FAILED"),
      hour: fc.nat(2),
    }),
    fc.record({
      does: fc.constantFrom("write late", "report", "claim", "load", "find", "pin", "list", "prune"),
      task: one,
    }),
  );
  const rounds = fc.array(fc.array(step, { minLength: 1, maxLength: 3 }), { minLength: 4, maxLength: 30 });
  const { store: staged, driver } = await servedStore();
  driver.exec("PRAGMA synchronous = OFF");
  const plain = await SqlStore.open(new SqliteDriver(":memory:"));
  const property = fc.asyncProperty(rounds, async (rounds) => {
    const owner = crypto.randomUUID();
    // Two of them have the same message.
    const tasks = [0, 1, 2, 3].map((n) => newTask({ owner, contextId: `c${n % 2}`, messageId: `m${n % 3}` }));
    expect(await play(staged, tasks, rounds)).toEqual(await play(plain, tasks, rounds));
  });
  await fc.assert(property, { seed: 25, numRuns: 60, endOnFailure: true });
});

function zero({ directory, leafOf }, table) {
  const file = openSync(`${directory}/.waybill/state.db`, "r+");
  writeSync(file, Buffer.alloc(4096), 0, 4096, (leafOf(table) - 1) * 4096);
  closeSync(file);
}

/** Runs the steps of each round at once, so that they share a commit. Returns every answer, and then all that is stored. */
async function play(store, tasks, rounds) {
  const { owner } = tasks[0];
  const leases = new Map();
  const hasEnded = new Set();
  let numbers = 0;
  const write = async (task, more, lease = leases.get(task.id) ?? FIRST) => {
    const wasOpen = !hasEnded.has(task.id);
    await store.write({ ...NOTHING, task: wasOpen ? task : ended(task), lease, wasOpen, ...more });
    leases.set(task.id, { ...lease, version: lease.version + 1 });
    if (task.phase === "ended") hasEnded.add(task.id);
  };
  const some = (count, make) => Array.from({ length: count }, make);
  const list = () => Promise.all([store.list({ owner, limit: 9 }), store.count({ owner, parent: null })]);
  const ACTS = {
    begin: (task, { handoffs }) =>
      store.write({ ...OPEN, task, handoffs: some(handoffs, () => handoffOf(task, ++numbers)) }),
    "go on": (task, { handoffs, outcomes, isLong }) =>
      write(
        { ...task, handoff: { number: numbers, agent: "agent" }, metadata: { note: "x".repeat(isLong ? 40_000 : 1) } },
        {
          outcomes: some(outcomes, () => outcomeOf(numbers)),
          handoffs: some(handoffs, () => handoffOf(task, ++numbers)),
        },
      ),
    end: (task, { state, hour }) => write(ended(task, state, hour * HOUR_MS), { outcomes: [outcomeOf(numbers)] }),
    "write late": (task) => write(task, {}, FIRST),
    report: (task) =>
      store.write({
        ...OPEN,
        task,
        lease: leases.get(task.id) ?? FIRST,
        append: [{ sequence: ++numbers, at: 1, event: {} }],
      }),
    claim: ({ id }) => store.claim(id, "another"),
    load: ({ id }) => Promise.all([store.handoff(id, numbers), store.measure(id), store.load(id)]),
    find: ({ messageId }) => store.taskForMessage(owner, messageId),
    pin: ({ contextId }) => store.pin(owner, contextId, "agent"),
    list,
    prune: () => store.prune(HOUR_MS, 100).then(() => {}),
  };
  const answers = [];
  for (const round of rounds) {
    answers.push(await Promise.all(round.map((step) => ACTS[step.does](tasks[step.task], step).catch(codeOf))));
  }
  const since = await store.count({ owner, parent: null, updatedSince: 1 });
  const stored = await Promise.all(tasks.flatMap(({ id }) => [store.load(id), store.trail(id)]));
  return { answers, since, stored, list: await list() };
}

function codeOf(error) {
  if (error.code !== "CONFLICT") throw error;
  return error.code;
}
