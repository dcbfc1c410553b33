import fc from "fast-check";
import { expect, test } from "vitest";
import { canonicalJson } from "../../protocol/canonical.ts";
import { newTask } from "../support/records.js";
import { auditContract } from "./audit-contract.js";
import { jobsContract } from "./jobs-contract.js";

export const NOTHING = { holder: "one", hasTail: false, handoffs: [], outcomes: [], blobs: [], jobs: [] };
const FIRST = { version: 1, epoch: 1 };
const progress = (sequence) => [{ sequence, at: 1, event: { type: "reported", report: {}, findings: [] } }];
const handoff = (task, startedAt = 1) => ({
  task: task.id,
  number: 1,
  owner: task.owner,
  agent: "agent",
  handle: "a.b.c",
  outcome: "TASK_STATE_WORKING",
  stripped: [],
  tickets: {},
  startedAt,
});

/** What every store must do. `open` gives an empty one. */
export function storeContract(open) {
  const withTask = async (fields, write) => {
    const [store, task] = [await open(), newTask(fields)];
    await store.write({ ...NOTHING, task, ...write });
    return { store, task };
  };

  test("a snapshot and its tail come back, and the next snapshot replaces both", async () => {
    const { store, task } = await withTask();
    await store.write({ ...NOTHING, task, lease: FIRST, append: progress(1) });
    expect(await store.load(task.id)).toEqual({ snapshot: task, tail: progress(1), lease: FIRST, holder: "one" });
    await store.write({ ...NOTHING, task: { ...task, phase: "ended" }, lease: FIRST, hasTail: true });
    expect(await store.load(task.id)).toEqual({
      snapshot: { ...task, phase: "ended" },
      tail: [],
      lease: { version: 2, epoch: 1 },
    });
  });

  const [SHORT, LARGE] = [400, 2000].map((count) => "Größer — ".repeat(count));
  const turnOf = (text, n = 0) => ({ messageId: `m${n}`, content: { parts: [{ text }] }, findings: [] });
  const artifactsOf = (text) => [{ artifactId: "a", parts: [{ text }] }];

  test("a task comes back whole after each snapshot, however its turns and artifacts grow and shrink", async () => {
    const store = await open();
    const text = fc
      .tuple(fc.constantFrom("", SHORT, LARGE), fc.string({ unit: "binary" }))
      .map((pieces) => pieces.join(""));
    const step = fc.record({
      turn: fc.option(text),
      context: fc.option(text),
      result: fc.option(text),
      reload: fc.boolean(),
    });
    const property = fc.asyncProperty(fc.array(step, { minLength: 1, maxLength: 5 }), async (steps) => {
      let [task, stored, lease] = [newTask({ turns: [turnOf(LARGE)] })];
      for (const { turn, context, result, reload } of steps) {
        const next = turn !== null && turnOf(turn, task.turns.length);
        if (next && context !== null) next.content.context = { goal: context };
        const turns = next ? [...task.turns, next] : task.turns;
        task = { ...task, turns, artifacts: result === null ? task.artifacts : artifactsOf(result) };
        await store.write({ ...NOTHING, task, stored, lease });
        const loaded = await store.load(task.id);
        expect(loaded.snapshot).toEqual(task);
        if (reload) task = loaded.snapshot;
        [stored, lease] = [task, loaded.lease];
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 12 });
  });

  test("a task is measured without being read, and can be read without its payloads", async () => {
    const { store, task } = await withTask({ turns: [turnOf(LARGE)], artifacts: artifactsOf(LARGE + LARGE) });
    const { owner, bytes } = await store.measure(task.id);
    expect([owner, bytes.tail, Math.round(bytes.artifacts / bytes.request)]).toEqual(["owner", 0, 2]);
    expect(bytes.record).toBeLessThan(2000);
    const preview = `${LARGE.slice(0, 200)}…`;
    const load = async (omit) => (await store.load(task.id, omit)).snapshot;
    expect(await load(["artifacts"])).toEqual({ ...task, artifacts: artifactsOf(preview) });
    expect(await load(["request"])).toEqual({ ...task, turns: [turnOf(preview)] });
  });

  test("a handle and the blobs that repeat a request come back as they were written", async () => {
    const content = { parts: [{ text: LARGE }, { data: { z: 1, a: LARGE } }], context: { goal: LARGE } };
    const task = newTask({ turns: [{ messageId: "m", content, findings: [] }] });
    const claims = Buffer.from(JSON.stringify({ v: 1, payload: content })).toString("base64url");
    const record = { ...handoff(task), handle: `header.${claims}.signature` };
    const values = [{ data: { a: LARGE, z: 1 } }, content.context, { skill: "s", ...content }, { text: "other" }];
    const blobs = values.map((value, n) => ({ sha256: `digest ${n}`, value }));
    const store = await open();
    await store.write({ ...NOTHING, task, handoffs: [record], blobs });
    expect([await store.handoff(task.id, 1), await store.trail(task.id)]).toEqual([record, [record]]);
    expect(await Promise.all(blobs.map(({ sha256 }) => store.blob(sha256, "owner")))).toEqual(
      values.map(canonicalJson),
    );
  });

  test("a task and its handles come back as they were, whatever their fields and texts hold", async () => {
    const store = await open();
    const odd = fc.oneof(fc.string({ unit: "binary" }), fc.constantFrom("a\0b", "\ud800", 'q"\n\\', "", SHORT));
    const value = fc.jsonValue({ maxDepth: 2 }).map((json) => JSON.parse(JSON.stringify(json)));
    const part = fc.oneof(fc.record({ text: odd }), fc.record({ data: value }));
    const given = fc.record({
      contextId: odd,
      messageId: odd,
      timestamp: fc.constantFrom("2026-01-02T03:04:05.678Z", "2026-01-02T03:04:05Z"),
      directive: value,
      about: fc.dictionary(fc.constantFrom("name", "metadata", "constructor", "rows"), value),
      messages: fc.array(fc.array(part, { maxLength: 2 }), { minLength: 1, maxLength: 3 }),
    });
    const property = fc.asyncProperty(given, async ({ timestamp, about, messages, messageId, ...fields }) => {
      const status = { state: "TASK_STATE_WORKING", timestamp };
      const artifacts = [{ ...about, artifactId: "a", parts: messages[0] }];
      let [task, stored] = [newTask({ ...fields, status, artifacts, turns: [] })];
      task.messageId = task.id + messageId;
      const records = [];
      for (const [index, parts] of messages.entries()) {
        task = { ...task, turns: [...task.turns, { messageId, content: { parts }, findings: [] }] };
        const { id, issuer: iss, owner: sub, contextId } = task;
        const claims = { v: 1, jti: "j", iss, sub, task: id, contextId, path: [], payload: { skill: "s", parts } };
        const encoded = [{ alg: "EdDSA", typ: "waybill+jwt", kid: "k" }, claims].map((json) =>
          Buffer.from(JSON.stringify(json)).toString("base64url"),
        );
        records.push({ ...handoff(task, index), number: index + 1, handle: `${encoded.join(".")}.signature` });
        const lease = stored && { version: index, epoch: 1 };
        await store.write({ ...NOTHING, task, stored, lease, handoffs: records.slice(-1) });
        stored = task;
      }
      expect([(await store.load(task.id)).snapshot, await store.trail(task.id)]).toEqual([task, records]);
    });
    await fc.assert(property, { seed: 25, numRuns: 40 });
  });

  test("a stale write fails whole, and spares the writes beside it", async () => {
    const { store, task } = await withTask();
    const other = newTask();
    const [stale, fresh] = await Promise.allSettled([
      store.write({ ...NOTHING, task, lease: { version: 7, epoch: 1 }, handoffs: [handoff(task)] }),
      store.write({ ...NOTHING, task: other }),
    ]);
    expect([stale.reason.code, fresh.status]).toEqual(["CONFLICT", "fulfilled"]);
    expect(await store.trail(task.id)).toEqual([]);
  });

  test("after a takeover, the old holder can't write", async () => {
    const { store, task } = await withTask();
    expect([await store.orphans("one"), await store.orphans("two")]).toEqual([[], [{ id: task.id, phase: "queued" }]]);
    await store.claim(task.id, "two");
    for (const append of [undefined, progress(1)]) {
      await expect(store.write({ ...NOTHING, task, lease: FIRST, append })).rejects.toMatchObject({ code: "CONFLICT" });
    }
  });

  test("a messageId names one task per owner", async () => {
    const { store, task } = await withTask({ messageId: "m" });
    await expect(store.write({ ...NOTHING, task: newTask({ messageId: "m" }) })).rejects.toMatchObject({
      code: "CONFLICT",
    });
    expect([await store.taskForMessage("owner", "m"), await store.taskForMessage("other", "m")]).toEqual([
      task.id,
      undefined,
    ]);
  });

  test("a trail holds the handoffs of the tasks under a task", async () => {
    const { store, task } = await withTask();
    const child = newTask({ root: task.id, parent: task.id });
    await store.write({ ...NOTHING, task, lease: FIRST, handoffs: [handoff(task)] });
    await store.write({ ...NOTHING, task: child, handoffs: [handoff(child, 2)] });
    expect(await store.trail(task.id)).toEqual([handoff(task), handoff(child, 2)]);
    expect(await store.trail(child.id)).toHaveLength(1);
  });

  test("a trail's rows are written once, read with their tree, and deleted with their task", async () => {
    const { store, task } = await withTask();
    const child = newTask({ root: task.id, parent: task.id });
    const event = { type: "question", task: child.id, name: "1", at: 1, text: "Which?" };
    const given = { type: "given", task: task.id, name: "given", at: 2, reply: [{ text: LARGE }] };
    await store.write({ ...NOTHING, task: child, entries: [{ log: "trail", body: event }] });
    await store.addTrailRow(given);
    expect(await store.addTrailRow({ ...given, at: 3 })).toEqual(given);
    expect(await store.trailRows(task.id)).toEqual({
      tasks: expect.arrayContaining([task.id, child.id]),
      rows: [event, given],
    });

    await store.write({ ...NOTHING, task: { ...task, phase: "ended" }, lease: FIRST });
    await store.prune(Date.now(), 10);
    expect([await store.trailRow(task.id, "given"), await store.addTrailRow(given)]).toEqual([undefined, undefined]);
  });

  test("a list is one owner's, latest first, in pages", async () => {
    const store = await open();
    const tasks = [1, 2, 3].map((time) =>
      newTask({ status: { state: "TASK_STATE_WORKING", timestamp: new Date(time).toISOString() } }),
    );
    for (const task of [...tasks, newTask({ owner: "other" })]) await store.write({ ...NOTHING, task });
    const first = await store.list({ owner: "owner", limit: 2 });
    const second = await store.list({ owner: "owner", limit: 2, after: first.tasks[1].position });
    expect([await store.count({ owner: "owner" }), ...[...first.tasks, ...second.tasks].map(({ id }) => id)]).toEqual([
      3,
      ...tasks.map(({ id }) => id).reverse(),
    ]);
  });

  test("a blob is its owner's", async () => {
    const { store } = await withTask({}, { blobs: [{ sha256: "digest", value: "content" }] });
    expect([await store.blob("digest", "owner"), await store.blob("digest", "other")]).toEqual([
      '"content"',
      undefined,
    ]);
  });

  const endedAt = (time, fields) =>
    newTask({
      phase: "ended",
      status: { state: "TASK_STATE_COMPLETED", timestamp: new Date(time).toISOString() },
      ...fields,
    });

  test("pruning takes the oldest ended tasks with all that is theirs, and says which is next", async () => {
    const { store, task: live } = await withTask();
    expect(await store.prune(100, 2)).toBeUndefined();
    const tasks = [10, 20, 30, 200].map((time) => endedAt(time));
    const job = { kind: "k", lane: "l", number: 1, owner: "owner", wakeAt: 10, attempts: 0, body: {} };
    const [first] = tasks;
    await store.write({ ...NOTHING, task: first, handoffs: [handoff(first)], jobs: [job] });
    await store.write({ ...NOTHING, task: first, lease: FIRST, append: progress(1) });
    for (const task of tasks.slice(1)) await store.write({ ...NOTHING, task });

    expect([await store.prune(100, 2), await store.prune(100, 2)]).toEqual([30, 200]);
    expect((await store.list({ limit: 9 })).tasks.map(({ id }) => id)).toEqual([tasks[3].id, live.id]);
    expect([await store.load(first.id), await store.handoff(first.id, 1)]).toEqual([undefined, undefined]);
    expect(await store.jobs.dueQueues(10)).toEqual([]);
  });

  test("lists and counts agree with the tasks under every filter, as tasks end, are rewritten and are pruned", async () => {
    const store = await open();
    const states = ["TASK_STATE_COMPLETED", "TASK_STATE_FAILED", "TASK_STATE_WORKING"];
    const STEP_MS = 20 * 60_000;
    const timeOf = ({ status }) => Date.parse(status.timestamp);
    let tasks = Array.from({ length: 30 }, (_, n) =>
      newTask({
        owner: n % 7 === 0 ? "other" : "owner",
        contextId: `context-${n % 4}`,
        route: { agent: `agent-${n % 2}`, by: "address" },
        phase: n % 3 === 2 ? "sent" : "ended",
        status: { state: states[n % 3], timestamp: new Date(n * STEP_MS).toISOString() },
        ...(n % 5 === 0 && { parent: "gone", root: "gone" }),
      }),
    );
    const narrowings = [{ agent: "agent-1" }, { contextId: "context-1" }, { updatedSince: 16 * STEP_MS }].reduce(
      (filters, field) => filters.flatMap((filter) => [filter, { ...filter, ...field }]),
      [{}, ...states.map((state) => ({ state }))],
    );
    const check = async (narrowing) => {
      const { agent, contextId, state, updatedSince = 0 } = narrowing;
      const expected = tasks
        .filter((task) => task.owner === "owner" && !task.parent && timeOf(task) >= updatedSince)
        .filter((task) => [undefined, task.route.agent].includes(agent))
        .filter((task) => [undefined, task.contextId].includes(contextId))
        .filter((task) => [undefined, task.status.state].includes(state))
        .map(({ id }) => id)
        .reverse();
      const filter = { ...narrowing, owner: "owner", parent: null };
      const first = (await store.list({ ...filter, limit: 2 })).tasks;
      const rest = (await store.list({ ...filter, limit: 99, after: first.at(-1)?.position })).tasks;
      expect([await store.count(filter), ...[...first, ...rest].map(({ id }) => id)]).toEqual([
        expected.length,
        ...expected,
      ]);
    };
    const writeAll = (write) =>
      Promise.all(tasks.map((task, n) => store.write({ ...NOTHING, task, ...write(task, n) })));
    await writeAll((task, n) => ({ task: n > 20 ? task : { ...task, phase: "sent" } }));
    await writeAll(() => ({ lease: FIRST }));
    await Promise.all(narrowings.map(check));
    await store.prune(21 * STEP_MS, 99);
    tasks = tasks.filter((task) => task.phase !== "ended" || timeOf(task) > 21 * STEP_MS);
    await Promise.all(narrowings.map(check));
  });

  test("tasks that end in one commit are each counted once, also beside a write that fails", async () => {
    const store = await open();
    const end = (owner, lease) =>
      store.write({ ...NOTHING, task: newTask({ owner, phase: "ended" }), lease, wasOpen: true });
    await Promise.all(["a", "b", "a", "a"].map((owner) => end(owner)));
    await Promise.allSettled([end("a"), end("a", FIRST), end("b"), end("a")]);
    expect(await Promise.all(["a", "b"].map((owner) => store.count({ owner, parent: null })))).toEqual([5, 2]);
  });

  test("a blob goes with the last task that names it", async () => {
    const [own, withYounger, withLive] = ["a", "b", "c"].map((sha256) => ({ sha256, value: sha256 }));
    const { store } = await withTask({}, { blobs: [withLive] });
    await store.write({ ...NOTHING, task: endedAt(10), blobs: [own, withYounger, withLive] });
    await store.write({ ...NOTHING, task: endedAt(11), blobs: [own] });
    await store.write({ ...NOTHING, task: endedAt(200), blobs: [withYounger] });
    const left = () => Promise.all(["a", "b", "c"].map((sha256) => store.blob(sha256, "owner")));
    await store.prune(100, 9);
    expect(await left()).toEqual([undefined, '"b"', '"c"']);
    await store.prune(200, 9);
    expect(await left()).toEqual([undefined, undefined, '"c"']);
  });

  test("a task under a live root is not pruned", async () => {
    const { store, task: root } = await withTask();
    const child = endedAt(10, { root: root.id, parent: root.id });
    await store.write({ ...NOTHING, task: child });
    expect(await store.prune(100, 9)).toBeUndefined();
    expect(await store.load(child.id)).toBeDefined();
    await store.write({ ...NOTHING, task: endedAt(200, { id: root.id, root: root.id }), lease: FIRST });
    expect([await store.prune(100, 9), await store.load(child.id)]).toEqual([200, undefined]);
  });

  test("sweeps at once delete each task once", async () => {
    const store = await open();
    await Promise.all(Array.from({ length: 9 }, () => store.write({ ...NOTHING, task: newTask({ phase: "ended" }) })));
    await Promise.all([store.prune(1, 4), store.prune(1, 4), store.prune(1, 4)]);
    const { tasks } = await store.list({ owner: "owner", parent: null, limit: 9 });
    expect([1, 5, 0]).toContain(tasks.length);
    expect(await store.count({ owner: "owner", parent: null })).toBe(tasks.length);
  });

  test.each([
    ["NUL", "a\0b"],
    ["control characters", "a\x01\x01\x02b"],
    ["half of a surrogate pair", "a\ud800b"],
    [
      "512 wide characters",
      String.fromCharCode(...Array.from({ length: 512 }, (_, n) => 0x4e00 + ((n * n * 7919) % 20_000))),
    ],
  ])("an id may hold %s", async (_name, id) => {
    const { store, task } = await withTask({ messageId: id, contextId: id });
    expect([await store.taskForMessage("owner", id), await store.taskForMessage("owner", "a")]).toEqual([
      task.id,
      undefined,
    ]);
    expect(await store.count({ owner: "owner", parent: null, contextId: id })).toBe(1);
    expect((await store.load(task.id)).snapshot).toEqual(task);
    expect(await store.load(id)).toBeUndefined();
  });

  jobsContract(withTask);
  auditContract(withTask);
}
