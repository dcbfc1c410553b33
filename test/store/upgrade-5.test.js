/**
 * Every later version must open `fixtures/version-5.json`, so never regenerate or edit that file.
 *
 * Release 0.1.0 (commit f7b3904) wrote the store. Its `waybill serve` ran on the fixture's `settings`, before agents on
 * the official SDK, got each task, entry and change through its doors, and was then killed with SIGKILL. Its random
 * UUIDs were replaced by a counter, so that no lease or ticket looks real. The tables were dumped as they stood, except:
 *
 * - A JWE is kept as `{ "<locked>": content }`, and a JWS as `{ "<signed>": { header, claims } }`. Both keys are
 *   derived from the phrases below. Ed25519 is deterministic, so each JWS comes back byte for byte.
 * - `<names>` stand for a long text, and for what differs in each run: the agents' addresses and their own ids.
 */
import { createHash, createPrivateKey } from "node:crypto";
import { readFileSync } from "node:fs";
import { CompactEncrypt, CompactSign } from "jose";
import { expect, test, vi } from "vitest";
import { SqliteDriver } from "../../adapters/node/store/sqlite.ts";
import { shortHash } from "../../protocol/encoding.ts";
import { audit } from "../../protocol/handle/audit.ts";
import { generateKeys } from "../../src/auth/keys/keyring.ts";
import { a2aAgent } from "../support/a2a-agent.js";
import { adminOf } from "../support/admin.js";
import { boardOf } from "../support/board.js";
import { later, scratchFolder } from "../support/cleanup.js";
import { a2aClient, rpc, textOf } from "../support/clients.js";
import { closedPort, standIn } from "../support/http.js";
import { inboxCaller, plainWorker } from "../support/inbox.js";
import { cast, contentsOf } from "../support/model-agents.js";
import { nodeGateway } from "../support/node-gateway.js";
import { codeOf, eventually, stateOf } from "../support/tool-tasks.js";

const VERSION_5 = readFileSync(new URL("fixtures/version-5.json", import.meta.url), "utf8");
const LONG_TEXT = "A long text. ".repeat(1400);
/** The retry and the push are due by then, and no lease or deadline has run out. */
const DOWNTIME_MS = 40_000;

const keyOf = (phrase) => createHash("sha256").update(phrase).digest();
const VAULT_KEY = keyOf("the vault of version 5");
/** What PKCS #8 puts before an Ed25519 seed (RFC 8410). */
const SEED_PREFIX = Buffer.from([0x30, 0x2e, 2, 1, 0, 0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 4, 0x22, 4, 0x20]);
const SIGNING_KEY = createPrivateKey({
  key: Buffer.concat([SEED_PREFIX, keyOf("the signer of version 5")]),
  format: "der",
  type: "pkcs8",
});

/** Locks and signs as the release did. Today's vault is not used, since it would hide a change of its format. */
async function sealed(value) {
  if (Array.isArray(value)) return Promise.all(value.map(sealed));
  if (!(value instanceof Object)) return value;
  const { "<locked>": locked, "<signed>": signed } = value;
  const bytesOf = async (content) => Buffer.from(JSON.stringify(await sealed(content)));
  if (signed) return new CompactSign(await bytesOf(signed.claims)).setProtectedHeader(signed.header).sign(SIGNING_KEY);
  if (locked) {
    const header = { alg: "dir", enc: "A256GCM" };
    return new CompactEncrypt(await bytesOf(locked)).setProtectedHeader(header).encrypt(VAULT_KEY);
  }
  return Object.fromEntries(await sealed(Object.entries(value)));
}

/** Starts the fixture's agents, each with the tasks that it had, and gives the values for the fixture's `<names>`. */
async function startPeers() {
  let finish;
  const finished = new Promise((resolve) => (finish = resolve));
  async function work(turn) {
    turn.status("WORKING");
    turn.artifact("half");
    await finished;
    turn.artifact(`all of ${turn.message.parts[0].text}`);
    turn.status("COMPLETED");
  }
  function ask(turn) {
    if (!turn.isAnswer) return turn.status("INPUT_REQUIRED", "Which one?");
    turn.artifact(`took ${turn.message.parts[0].text}`);
    turn.status("COMPLETED");
  }
  const { model, play } = await cast();
  const peers = {
    echo: await a2aAgent(),
    asker: await a2aAgent({ execute: ask }),
    polled: await a2aAgent({ execute: work }),
    streamer: await a2aAgent({ execute: work, streaming: true }),
    pinned: await closedPort(),
    receiver: await standIn(() => ({})),
    model: model("lead"),
  };
  const values = { "long text": LONG_TEXT };
  for (const [name, { url }] of Object.entries(peers)) {
    values[name] = url;
    values[`${name} address`] = shortHash(JSON.stringify([url, null, null, null]));
  }
  const holders = { waiting: "asker", team: "asker", model: "asker", polling: "polled", sent: "streamer" };
  for (const [name, holder] of Object.entries(holders)) {
    const client = await a2aClient(peers[holder].url);
    const { id, contextId, status } = await client.send(name, {
      configuration: { returnImmediately: holder !== "asker" },
    });
    values[`${name} task`] = id;
    values[`${name} context`] = contextId;
    values[`${name} question`] = shortHash(JSON.stringify([status.message?.messageId, ["Which one?"]]));
  }
  return { ...peers, values, finish, chats: play("lead", "Done.") };
}

/** Opens today's gateway on the fixture. Signed times can't be moved to the present, so the clock is set back. */
async function upgraded() {
  const peers = await startPeers();
  const filled = VERSION_5.replace(/<([a-z ]+)>/g, (whole, name) => peers.values[name] ?? whole);
  const { writtenAt, settings, schema, rows, ...fixture } = await sealed(JSON.parse(filled));
  vi.useFakeTimers({ toFake: ["Date"], now: writtenAt + DOWNTIME_MS, shouldAdvanceTime: true });
  later(() => vi.useRealTimers());

  const directory = scratchFolder();
  const insertion = (table, row) => ({
    sql: `INSERT INTO ${table} (${Object.keys(row)}) VALUES (${Object.keys(row).fill("?")})`,
    params: Object.values(row).map((value) => (value instanceof Object ? JSON.stringify(value) : value)),
  });
  const driver = new SqliteDriver(`${directory}/.waybill/state.db`);
  await driver.batch([
    ...schema.map((sql) => ({ sql })),
    ...Object.entries(rows).flatMap(([table, all]) => all.map((row) => insertion(table, row))),
  ]);
  await driver.close();

  // The signing key is new, so only the store can tell which key signed the old handles.
  const env = { ...(await generateKeys()), WAYBILL_VAULT_KEY: VAULT_KEY.toString("base64url") };
  // The fixture's `publicUrl` only names the issuer, and nothing is served there.
  const { url, port } = await closedPort();
  await nodeGateway({ ...settings, listen: `127.0.0.1:${port}` }, { directory, env });
  const call = async (method, params) => (await rpc(`${url}/a2a`, method, params, { "a2a-version": "1.0" })).result;
  const get = (name) => call("GetTask", { id: fixture.tasks[name] });
  return {
    ...fixture,
    ...peers,
    url,
    call,
    get,
    admin: adminOf(url),
    read: async (path) => (await fetch(url + path)).json(),
    answer: (name, agent, text) => inboxCaller(url, agent).start(text, { taskId: fixture.tasks[name] }),
    /** Waits until a task has completed, and gives its text. */
    async resultOf(name) {
      await eventually(async () => expect(stateOf(await get(name))).toBe("completed"));
      return textOf(await get(name));
    },
  };
}

test("ended tasks keep their results, their trails and their blobs", async () => {
  const { url, tasks, trail, call, get, read, resultOf } = await upgraded();
  const listed = await call("ListTasks", {});
  expect(listed.tasks.map(({ id }) => id).sort()).toEqual(Object.values(tasks).sort());
  expect(listed.totalSize).toBe(12);
  expect((await call("ListTasks", { status: "TASK_STATE_FAILED" })).totalSize).toBe(1);
  expect(await resultOf("ended")).toBe("read");
  expect((await get("failed")).status.message.parts).toEqual([{ text: "Out of paper." }]);
  expect((await inboxCaller(url, "echo").start(LONG_TEXT, { messageId: "ended" })).id).toBe(tasks.ended);

  const served = await read(`/trails/${tasks.ended}`);
  expect(served.handoffs).toMatchObject(trail.handoffs);
  const exhibits = [trail, served].map((content) => ({ source: "trail", content }));
  const audits = await audit(exhibits, [{ source: "gateway", jwks: await read("/.well-known/jwks.json") }]);
  // Two keys have signed the trail that is served now: the old one its handle, and the new one its seal.
  expect(audits.map(({ faults }) => faults)).toEqual([[], []]);
  const { payload } = JSON.parse(Buffer.from(trail.handoffs[0].handle.split(".")[1], "base64url"));
  expect(await read(`/blobs/${payload.parts[0].ref.sha256}`)).toEqual({ text: LONG_TEXT });
});

test("a question is answered, and its push target hears of that and of what was pending", async () => {
  const { tasks, values, asker, receiver, get, answer, resultOf } = await upgraded();
  expect((await get("waiting")).status.message.parts).toEqual([{ text: "Which one?" }]);
  await answer("waiting", "asker", "red");
  expect(await resultOf("waiting")).toBe("took red");
  expect(asker.messages.slice(3).map(({ taskId }) => taskId)).toEqual([values["waiting task"]]);

  const pushed = () =>
    receiver.requests.map(({ body: { statusUpdate: update } }) => [update?.taskId, update?.status.state]);
  await eventually(() => {
    expect(pushed()).toContainEqual([tasks.failed, "TASK_STATE_FAILED"]);
    expect(pushed()).toContainEqual([tasks.waiting, "TASK_STATE_COMPLETED"]);
  });
});

test("running tasks are found again, and a queued and a delayed one get their turn", async () => {
  const { tasks, polled, streamer, finish, get, read, resultOf } = await upgraded();
  expect(await resultOf("delayed")).toBe("fail once");
  const { handoffs } = await read(`/trails/${tasks.delayed}`);
  expect(handoffs.map(({ outcome }) => outcome)).toEqual(["TASK_STATE_FAILED", "TASK_STATE_COMPLETED"]);

  expect([textOf(await get("polling")), textOf(await get("sent"))]).toEqual(["half", "half"]);
  expect(stateOf(await get("queued"))).toBe("submitted");
  finish();
  for (const name of ["polling", "sent", "queued"]) expect(await resultOf(name)).toBe(`all of ${name}`);
  expect([polled.messages.length, streamer.messages.length]).toEqual([1, 2]);
});

test("an escalation is resolved", async () => {
  const { tasks, admin, get, resultOf } = await upgraded();
  expect(codeOf(await get("escalated"))).toBeDefined();
  expect((await admin("GET", "/escalations")).body.escalations).toMatchObject([
    { taskId: tasks.escalated, agent: "escalating", parts: [{ text: "fail and escalate" }] },
  ]);
  await admin("POST", `/escalations/${tasks.escalated}`, { action: "retry" });
  expect(await resultOf("escalated")).toBe("fail and escalate");
});

test("a pipeline and a model agent go on from the step that asked, and repeat none", async () => {
  const { tasks, echo, asker, chats, answer, read, resultOf } = await upgraded();
  await answer("team", "team", "green");
  expect(await resultOf("team")).toMatch(/^go.*Result from first:.*go.*Result from asker:.*took green$/s);
  expect(echo.messages.filter(({ parts }) => parts[0].text === "go")).toHaveLength(1);
  const content = await read(`/trails/${tasks.team}`);
  const jwks = await read("/.well-known/jwks.json");
  expect(await audit([{ source: "trail", content }], [{ source: "gateway", jwks }])).toMatchObject([{ faults: [] }]);

  await answer("model", "lead", "blue");
  expect(await resultOf("model")).toBe("Done.");
  expect(chats.map((chat) => [contentsOf(chat, "user"), contentsOf(chat, "tool")])).toEqual([[["go"], ["took blue"]]]);
  expect(asker.messages).toHaveLength(5);
});

test("an inbox's lease still holds, and its waiting item is claimed", async () => {
  const { url, lease, resultOf } = await upgraded();
  const worker = plainWorker(url, "desk");
  const claimed = await worker.claim();
  expect((await worker.look()).status).toBe(204);
  await worker.report(claimed, "completed", "claimed today");
  await worker.report({ lease }, "completed", "claimed before");
  expect([await resultOf("offered"), await resultOf("leased")]).toEqual(["claimed today", "claimed before"]);
});

test("the board keeps its versions and its expiries", async () => {
  const board = boardOf((await upgraded()).url);
  expect(await board.read("plans/today?version=1")).toEqual({ step: 1 });
  expect((await board.put("plans/today", { step: 3 }, { "if-match": '"2"' })).status).toBe(200);
  expect((await board.read("plans/today?history")).versions.map(({ version }) => version)).toEqual([3, 2, 1]);
  expect(await (await board.get("plans/note")).text()).toBe("soon gone");
  vi.setSystemTime(Date.now() + 3_600_000);
  expect((await board.get("plans/note")).status).toBe(404);
});

test("a registration, the overrides and a pinned profile are in force", async () => {
  const { url, admin, read } = await upgraded();
  const agent = async (name) => (await admin("GET", `/agents/${name}`)).body;
  expect(await agent("hired")).toMatchObject({ source: "api", state: "up" });
  expect(await agent("workers")).toMatchObject({ members: ["hired"] });
  expect(await agent("polled")).toMatchObject({ draining: true });
  const caller = inboxCaller(url, "workers");
  expect(textOf(await caller.reaches(await caller.start("hello"), "completed"))).toBe("hello");

  await eventually(async () => expect(await agent("pinned")).toMatchObject({ state: "down" }));
  const { skills } = await read("/agents/pinned/.well-known/agent-card.json");
  expect(skills).toMatchObject([{ id: "stamp", description: "Stamps a form." }]);
});
