import { describe, expect, test } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { a2aCaller, DIALECTS, gist, puppetAgent } from "../support/a2a-callers.js";
import { textOf } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { standIn } from "../support/http.js";
import { fakeKey } from "../support/secrets.js";

const PATIENT = { timeout: 20_000 };
const AT_ONCE = { configuration: { returnImmediately: true } };

async function rest(events) {
  const gists = [];
  for await (const event of events) gists.push(gist(event));
  return gists;
}

const asksColour = (turn) =>
  turn.isAnswer ? turn.status("COMPLETED", turn.message.parts) : turn.status("INPUT_REQUIRED", "Which colour?");

describe.each(DIALECTS)("%s", (dialect) => {
  const before = async (agent) => a2aCaller((await gateway({ agents: { a: { a2a: agent.url } } })).url, dialect);

  test("every kind of part comes back as it was sent", async () => {
    const caller = await before(await a2aAgent());
    const parts = [{ text: "hi" }, { data: { a_b: [1] } }, { raw: "AAEC", filename: "a.bin", mediaType: "x/y" }];
    const task = await caller.send(parts);
    expect(task.artifacts[0].parts).toEqual(parts);
    expect(await caller.get({ id: task.id })).toEqual(task);
  });

  test("a stream gives each event as it happens, in order (§3.5.2)", async () => {
    const agent = await puppetAgent();
    const events = (await before(agent)).stream("go");
    const next = async () => gist((await events.next()).value);
    expect([await next(), await next()]).toEqual(["task", "WORKING"]);
    const turn = await agent.next();
    turn.status("WORKING", "half way");
    expect(await next()).toBe("WORKING half way");
    turn.artifact("one");
    expect(await next()).toBe("artifact one");
    turn.artifact("two", { append: true, lastChunk: true });
    expect(await next()).toBe("artifact two");
    turn.status("COMPLETED");
    expect(await rest(events)).toEqual(["COMPLETED"]);
  });

  test("an answer reaches the task that asked, and its subscribers", async () => {
    const agent = await a2aAgent({ execute: asksColour });
    const caller = await before(agent);
    expect((await rest(caller.stream("paint"))).at(-1)).toBe("INPUT_REQUIRED Which colour?");
    const { id, contextId } = await caller.send("paint");
    const events = caller.subscribe({ id });
    expect((await events.next()).value.task.status.state).toBe("TASK_STATE_INPUT_REQUIRED");

    const answered = await caller.send("blue", { taskId: id });
    expect(answered).toMatchObject({ id, contextId, status: { state: "TASK_STATE_COMPLETED" } });
    expect((await rest(events)).at(-1)).toBe("COMPLETED blue");
    expect(agent.messages[2].taskId).toBeTruthy();
    expect(new Set(agent.messages.map(({ messageId }) => messageId)).size).toBe(3);
    const late = caller.subscribe({ id });
    if (dialect.endsWith("1.0")) await expect(rest(late)).rejects.toThrow(/has ended/);
    else {
      expect((await late.next()).value.task).toMatchObject({ id, status: { state: "TASK_STATE_COMPLETED" } });
      expect(await rest(late)).toEqual([]);
    }
  });

  test("a caller that leaves can find its task again", async () => {
    const agent = await puppetAgent();
    const caller = await before(agent);
    const leaving = new AbortController();
    const messageId = crypto.randomUUID();
    const blocked = caller.send("go", { messageId }, leaving.signal);
    const turn = await agent.next();
    const { id } = (await caller.stream("go", { messageId }, leaving.signal).next()).value.task;
    leaving.abort();
    await expect(blocked).rejects.toThrow();

    const events = caller.subscribe({ id });
    await events.next();
    turn.artifact("late");
    turn.status("COMPLETED");
    expect(await rest(events)).toEqual(["artifact late", "COMPLETED"]);
    expect([agent.messages.length, agent.canceled]).toEqual([1, []]);
  });

  test("a cancel ends the stream and stops the agent", async () => {
    const agent = await puppetAgent();
    const caller = await before(agent);
    const { id } = await caller.send("go", AT_ONCE);
    const turn = await agent.next();
    turn.artifact("begun");
    await expect.poll(async () => (await caller.get({ id })).artifacts, PATIENT).toHaveLength(1);
    const events = caller.subscribe({ id });
    await events.next();
    expect((await caller.cancel({ id })).status.state).toBe("TASK_STATE_CANCELED");
    expect(await rest(events)).toEqual(["CANCELED"]);
    await expect.poll(() => agent.canceled, PATIENT).toEqual([turn.taskId]);
    await expect(caller.cancel({ id })).rejects.toThrow(/ended already/);
  });

  test("another's task looks like none, to every operation (§13.1)", async () => {
    const [one, two] = [fakeKey(), fakeKey()];
    const { url } = await gateway({
      agents: { a: { a2a: (await a2aAgent({ execute: asksColour })).url } },
      callers: { one: { key: one, allow: ["*"] }, two: { key: two, allow: ["*"] } },
      egress: { allow: ["127.0.0.1"] },
    });
    const [owner, other] = await Promise.all([one, two].map((key) => a2aCaller(url, dialect, { key })));
    const task = await owner.send("paint");
    const hook = { id: "hook", url: (await standIn(() => ({}))).url };
    const config = await owner.setPush({ taskId: task.id, ...hook });
    const attempts = [
      (id) => other.get({ id }),
      (id) => other.cancel({ id }),
      (id) => rest(other.subscribe({ id })),
      (taskId) => other.send("red", { taskId }),
      (taskId) => rest(other.stream("red", { taskId })),
      (taskId) => other.setPush({ taskId, ...hook, token: "other" }),
      (taskId) => other.getPush({ taskId, id: "hook" }),
      (taskId) => other.listPush({ taskId }),
      (taskId) => other.deletePush({ taskId, id: "hook" }),
    ];
    for (const attempt of attempts) {
      for (const id of [task.id, "unknown"]) await expect(attempt(id)).rejects.toThrow("There is no such task.");
    }
    expect(await owner.get({ id: task.id })).toEqual(task);
    expect((await owner.listPush({ taskId: task.id })).configs).toEqual([config]);
    expect((await (await a2aCaller(url, DIALECTS[0], { key: two })).list({})).tasks).toBeUndefined();
  });

  test("the extended card has the caller's skills", async () => {
    const key = fakeKey();
    const { url, get } = await gateway({
      agents: { a: { a2a: (await a2aAgent()).url }, b: { a2a: (await a2aAgent()).url } },
      callers: { one: { key, allow: ["b"] } },
    });
    expect((await get("/.well-known/agent-card.json")).skills).toEqual([]);
    const card = await (await a2aCaller(url, dialect, { key })).extendedCard();
    expect(card.skills.map(({ id }) => id)).toEqual(["b__echo"]);
    await expect((await a2aCaller(url, dialect)).extendedCard()).rejects.toThrow(/needs a key/);
  });
});

test.each(DIALECTS.slice(0, 2))("%s lists tasks, latest first, by page and filter (§3.1.4)", async (dialect) => {
  const agent = { a2a: (await a2aAgent()).url };
  const { url } = await gateway({ agents: { a: agent, b: agent } });
  await (await a2aCaller(`${url}/agents/b`, dialect)).send("elsewhere");
  const caller = await a2aCaller(`${url}/agents/a`, dialect, { tenant: "acme" });
  const sent = [];
  for (const text of ["a", "b", "c"]) sent.unshift(await caller.send(text));
  const ids = ({ tasks = [] }) => tasks.map(({ id }) => id);

  const first = await caller.list({ pageSize: 2 });
  const second = await caller.list({ pageSize: 2, pageToken: first.nextPageToken, includeArtifacts: true });
  expect([...ids(first), ...ids(second)]).toEqual(ids({ tasks: sent }));
  expect([first.totalSize, first.tasks[0].artifacts, second.nextPageToken || ""]).toEqual([3, undefined, ""]);
  expect(textOf(second.tasks[0])).toBe("a");
  expect(ids(await caller.list({ contextId: sent[1].contextId }))).toEqual([sent[1].id]);
  expect(ids(await caller.list({ status: "TASK_STATE_WORKING" }))).toEqual([]);
  expect(ids(await caller.list({ statusTimestampAfter: "2999-01-01T00:00:00Z" }))).toEqual([]);
  await expect(caller.list({ pageSize: 101 })).rejects.toThrow(/pageSize/);
  await expect(caller.list({ pageToken: "nonsense" })).rejects.toThrow(/pageToken/);
});
