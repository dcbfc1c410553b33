/** The admin API behind the console's overview, its searches and its actions. */
import { expect, test } from "vitest";
import { adminOf } from "../../support/admin.js";
import { a2aClient, bearer, textOf } from "../../support/clients.js";
import { gateway } from "../../support/gateway.js";
import { fakeKey } from "../../support/secrets.js";
import { asker, failer, LATER, PATIENT, sayer, settingsOf, started, stateOf } from "../../support/team-agents.js";
import { worker } from "../../support/worker.js";

const keys = { root: fakeKey(), ann_lee: fakeKey(), annelee: fakeKey() };
const agents = await started({
  one: sayer("1"),
  two: sayer("2"),
  asker: asker(),
  failer: failer(),
  busy: worker(),
  spare: worker(),
});
agents.busy.status = 503;
const { url } = await gateway({
  agents: {
    ...settingsOf(agents),
    busy: { a2a: agents.busy.url, onFailure: { then: "escalate" } },
    pool: { pool: ["one"] },
    inner: { pipeline: ["pool"] },
    outer: { pipeline: ["inner", "two"] },
    careful: { a2a: agents.two.url },
  },
  callers: Object.fromEntries(
    Object.entries(keys).map(([name, key]) => [name, { key, allow: "*", admin: name === "root" }]),
  ),
  policies: [{ name: "sure", when: 'agent == "careful"', then: "confirm" }],
});
const admin = adminOf(url, keys.root);
const get = async (path) => (await admin("GET", path)).body;
const [ann, anne] = await Promise.all([keys.ann_lee, keys.annelee].map((key) => a2aClient(url, { key })));
const idsOf = async (query) => (await get(`/tasks?${query}`)).tasks.map(({ id }) => id).sort();

const team = await ann.send("a", { skill: "outer__ask" });
const member = await anne.send("b", { skill: "pool__echo" });
const failed = await anne.send("c", { skill: "failer__echo" });

test("a task is found by any agent that worked on it, and by a part of its id or of its caller", async () => {
  expect(await idsOf("involving=one")).toEqual([team.id, member.id].sort());
  expect(await idsOf("involving=two")).toEqual([team.id]);
  expect(await idsOf("caller=N_L")).toEqual([team.id]);
  expect(await idsOf("caller=lee&involving=failer&state=TASK_STATE_FAILED")).toEqual([failed.id]);
  expect(await idsOf(`id=${member.id.slice(-10).toUpperCase()}`)).toEqual([member.id]);
  expect(await idsOf("caller=%25")).toEqual([]);
  const [step] = (await get(`/tasks/${team.id}`)).descendants;
  expect(await idsOf(`id=${step.id}`)).toEqual([step.id]);
  expect(await idsOf(`until=${failed.status.timestamp}&involving=failer`)).toEqual([]);

  const first = await get("/tasks?caller=ann&pageSize=2");
  expect([first.tasks.length, await idsOf(`caller=ann&pageToken=${first.nextPageToken}`)]).toEqual([2, [team.id]]);
});

test.each(["hour", "day", "week"])("the overview of the last %s has each call once", async (span) => {
  const { total, steps, store } = await get(`/overview?span=${span}`);
  expect([total.calls, total.failures, steps.reduce((sum, { calls }) => sum + calls, 0)]).toEqual([6, 1, 6]);
  expect([total.median <= total.p95, store.bytes > 0]).toEqual([true, true]);
});

test("pages of the audit log's search have each event that fits once, the latest first", async () => {
  const found = [];
  for (let cursor = ""; cursor !== undefined; ) {
    const page = await get(`/audit/search?actor=LEE&action=call&pageSize=4&cursor=${cursor}`);
    found.push(...page.events);
    cursor = page.nextCursor;
  }
  const all = (await get("/audit")).events.filter(({ action }) => action === "call");
  expect(found.map(({ task }) => task).sort()).toEqual(all.map(({ task }) => task).sort());
  expect(found.map(({ time }) => time)).toEqual(
    all
      .map(({ time }) => time)
      .sort()
      .reverse(),
  );
  expect((await get(`/audit/search?action=call&until=${found[0].time}&outcome=FAIL`)).events).toEqual([]);
});

test("skills are found by words, those with them in the name first", async () => {
  const { skills } = await get("/skills?q=ASK");
  expect(skills.map(({ agent, id }) => `${agent}/${id}`)).toEqual(["inner/ask", "outer/ask", "asker/echo"]);
  expect((await admin("GET", "/agents/one/skill?id=gone")).status).toBe(404);
});

test("an operator follows and answers another's task, once, and the trail says who did", async () => {
  const { id, status } = await ann.send("paint", { skill: "asker__echo" });
  const events = await fetch(`${url}/admin/tasks/${id}/events`, { headers: bearer(keys.root) });
  const answer = (since) => admin("POST", `/tasks/${id}/answer`, { parts: [{ text: `red ${keys.root}` }], since });
  expect((await answer("2000-01-01T00:00:00.000Z")).status).toBe(409);
  const statuses = (await Promise.all([answer(status.timestamp), answer(status.timestamp)])).map(
    (reply) => reply.status,
  );
  expect(statuses.filter((code) => code === 200)).toHaveLength(1);
  expect(await events.text()).toMatch(/Which colour.*painted red \[stripped.*TASK_STATE_COMPLETED/s);
  expect((await get(`/tasks/${id}`)).trail.map(({ from }) => from)).toEqual(["ann_lee", "root"]);
});

test("an operator can't answer for a caller who must confirm", async () => {
  const { id } = await ann.send("go", { skill: "careful__echo" });
  expect((await admin("POST", `/tasks/${id}/answer`, { parts: [{ text: "yes" }] })).status).toBe(409);
  expect((await get(`/tasks/${id}`)).task.awaits).toBe("confirm");
});

test("a reroute that fails comes back, and an order for the earlier failure is refused", async () => {
  const { id } = await ann.send("parcel", { skill: "busy__echo", ...LATER });
  const waiting = async () => (await get("/escalations")).escalations[0];
  const order = async (body) => (await admin("POST", `/escalations/${id}`, body)).status;
  await expect.poll(waiting, PATIENT).toBeDefined();
  const { since } = await waiting();
  agents.spare.status = 503;
  expect(await order({ action: "reroute", to: "spare/echo", since })).toBe(200);
  await expect.poll(async () => (await waiting())?.agent, PATIENT).toBe("spare");
  expect(await order({ action: "fail", since })).toBe(409);

  await admin("POST", "/agents/one/drain");
  expect([(await get("/agents/pool")).state, await order({ action: "reroute", to: "pool" })]).toEqual(["down", 409]);
  expect(await order({ action: "reroute", to: "two" })).toBe(200);
  await expect.poll(async () => stateOf(await ann.get(id)), PATIENT).toBe("COMPLETED");
  expect(textOf(await ann.get(id))).toBe("2");
});

test("none of it is open to a caller who is no admin", async () => {
  const paths = ["overview", "waiting", "skills", "roles", "audit/search", `tasks/${team.id}/events`];
  for (const path of [...paths.map((one) => `admin/${one}`), "console/session"]) {
    const response = await fetch(`${url}/${path}`, { headers: bearer(keys.ann_lee) });
    expect([path, response.status, await response.text()]).toEqual([path, 403, expect.any(String)]);
  }
  expect(JSON.stringify(await get("/roles"))).not.toContain(keys.root);
});
