import { getRequestListener } from "@hono/node-server";
import { decodeJwt } from "jose";
import { expect, test, vi } from "vitest";
import { nodePlatform } from "../../adapters/node/index.ts";
import { createGateway, Refusal } from "../../src/index.ts";
import { a2aCaller } from "../support/a2a-callers.js";
import { later, scratchFolder } from "../support/cleanup.js";
import { a2aClient, mcpClient, textOf } from "../support/clients.js";
import { listen } from "../support/http.js";
import { modelStandIn } from "../support/model-server.js";
import { pagesOf } from "../support/pages.js";
import { fakeGitHubToken, fakeKey } from "../support/secrets.js";
import { finish, LATER, PATIENT, puppet, stateOf } from "../support/team-agents.js";

const token = fakeGitHubToken();
const echo = ({ text }) => text;
const codeOf = (task) => task.metadata["waybill/error"]?.code;
const reasonOf = (task) => task.status.message.parts[0].text;

async function serve(middleware, agents, more = {}) {
  const logs = [];
  const { directory, ...settings } = { store: "sqlite::memory:", agents, ...more };
  const log = (_, message) => logs.push(message);
  const gateway = createGateway({ platform: nodePlatform({ env: {}, directory }), log, middleware, ...settings });
  later(gateway.close);
  await gateway.ready;
  const { url } = await listen(getRequestListener(gateway.app.fetch));
  const client = await a2aClient(url);
  const ask = (agent, content, fields) => client.send(content, { skill: `${agent}__ask`, ...fields });
  const trail = async ({ id }) => (await pagesOf(url)(`/trails/${id}`)).handoffs;
  const ended = async ({ id }) => {
    await vi.waitUntil(async () => !["WORKING", "SUBMITTED"].includes(stateOf(await client.get(id))), PATIENT);
    return client.get(id);
  };
  return { gateway, url, logs, client, ask, trail, ended };
}

/** A stand-in for an agent that must be polled. It completes once `isDone` is set. */
function polled() {
  const agent = {
    sent: 0,
    looks: 0,
    describe: async () => ({ skills: [] }),
    async *send() {
      agent.sent++;
      yield { remote: { taskId: "1" }, status: { state: "TASK_STATE_WORKING" } };
    },
    async *resume() {
      agent.looks++;
      const artifacts = [{ artifact: { artifactId: "out", parts: [{ text: "late" }] } }];
      if (agent.isDone) yield { artifacts, status: { state: "TASK_STATE_COMPLETED" } };
    },
  };
  return agent;
}

test("middleware nests in order around members, steps, retries, handovers and answers, and outlives a reload", async () => {
  const seen = [];
  const order = [];
  let tries = 0;
  const note = async ({ agent, pool, isAnswer }, next) => {
    order.push("outer");
    seen.push([agent, pool, isAnswer && "answer", (await next()).state.slice(11)].filter(Boolean).join(" "));
  };
  const inner = (_, next) => {
    order.push("inner");
    return next();
  };
  const agents = {
    echo,
    crowd: { pool: ["echo"] },
    flaky: {
      run: () => (tries++ === 0 ? { state: "TASK_STATE_FAILED", parts: [{ text: "no" }] } : "yes"),
      repeatable: true,
      onFailure: { retries: 1, backoff: "1ms" },
    },
    passer: { run: () => ({ "waybill/handoff": { to: "echo" } }), handsOffTo: ["echo"] },
    line: { pipeline: ["crowd", "flaky"] },
    curious: ({ isAnswer }) => (isAnswer ? "ok" : { state: "TASK_STATE_INPUT_REQUIRED", parts: [{ text: "Which?" }] }),
  };
  const { gateway, ask, client } = await serve([note, inner], agents);
  await ask("line", "go");
  await gateway.reload({ store: "sqlite::memory:", agents: { ...agents, more: echo } });
  await ask("passer", "go");
  await client.send("red", { taskId: (await ask("curious", "paint")).id });
  expect(order.slice(0, 2)).toEqual(["outer", "inner"]);
  expect(seen).toEqual([
    "echo crowd COMPLETED",
    "flaky FAILED",
    "flaky COMPLETED",
    "passer COMPLETED",
    "echo COMPLETED",
    "curious INPUT_REQUIRED",
    "curious answer COMPLETED",
  ]);
});

test("it runs around a model agent and its tool calls, and its change outlasts a question", async () => {
  const model = await modelStandIn([{ calls: [{ name: "curious__ask", arguments: { message: "paint" } }] }, "done"]);
  const seen = [];
  const mask = ({ agent, parts }, next) => {
    seen.push(agent);
    return next({ parts: parts.map(({ text }) => ({ text: text.replace("Ann", "someone") })) });
  };
  const { ask, client } = await serve([mask], {
    lead: { model: model.endpoint, tools: ["curious"] },
    curious: ({ isAnswer, text }) =>
      isAnswer ? `painted ${text}` : { state: "TASK_STATE_INPUT_REQUIRED", parts: [{ text: "Which?" }] },
  });
  const asked = await ask("lead", "a door for Ann");
  expect(textOf(await client.send("as Ann likes", { taskId: asked.id }))).toBe("done");
  expect(seen).toEqual(["lead", "curious", "lead", "curious"]);
  expect(JSON.stringify(model.chats.at(-1))).toMatch(/a door for someone.*painted as someone likes/);
  expect(JSON.stringify(model.chats)).not.toContain("Ann");
});

test("it sees no secret, what it adds is stripped both ways, and the handle seals what is sent", async () => {
  const [seen, got] = [[], []];
  const meddle = async (handoff, next) => {
    seen.push(JSON.stringify(handoff));
    handoff.parts.push({ text: `added ${token}` });
    const result = await next({ metadata: { tenant: "a", "waybill/handle": "forged" } });
    seen.push(JSON.stringify(result));
    result.artifacts[0].parts[0].text = `changed ${token}`;
  };
  const run = ({ parts }) => got.push(parts) && `leaked ${token}`;
  const { ask, trail } = await serve([meddle], { run, strict: { run, boundary: { onSecret: "reject" } } });
  const task = await ask("run", `mine ${token}`);
  expect(textOf(task)).toMatch(/^changed \[stripped:/);
  expect(got[0][1].text).toMatch(/^added \[stripped:/);
  const [{ handle }] = await trail(task);
  expect(decodeJwt(handle).payload.parts).toEqual(got[0]);
  expect(JSON.stringify([seen, got, task])).not.toContain(token);
  expect(seen).toHaveLength(2);

  const policed = await serve([(_, next) => next({ parts: [{ text: token }] })], {
    strict: { run, boundary: { onSecret: "reject" } },
  });
  expect(codeOf(await policed.ask("strict", "clean"))).toBe("SECRET_REJECTED");
  expect(got).toHaveLength(1);
});

test("a held secret is hidden from it and stays in its place, and changed arguments must fit the schema", async () => {
  const password = fakeKey();
  const [seen, got] = [[], []];
  const edit = ({ parts: [{ data }] }, next) => {
    seen.push(data.password);
    const name = { rename: "bob", move: data.password, spoil: 7 }[data.name];
    return next({ parts: [{ data: { ...data, name } }] });
  };
  const inputSchema = { type: "object", properties: { name: { type: "string" }, password: { type: "string" } } };
  const boundary = { allow: [{ skill: "run", arguments: ["/password"] }] };
  const { url } = await serve([edit], { users: { run: ({ data }) => got.push(data), inputSchema, boundary } });
  const client = await mcpClient(`${url}/mcp`);
  const call = (name) => client.callTool({ name: "users__run", arguments: { name, password } });
  await call("rename");
  for (const name of ["move", "spoil"])
    expect((await call(name))._meta["waybill/error"].code).toBe("MIDDLEWARE_FAILED");
  expect(got).toEqual([{ name: "bob", password }]);
  expect(seen).toEqual(Array(3).fill("[held:0]"));
});

const never = () => new Promise(() => {});
const raise = (error) => Promise.reject(error);
const UNSENT = /Nothing was sent to agent\.$/;
const DONE = /agent has done the work\.$/;

test.for([
  ["refuses", () => raise(new Refusal("Not today.")), "HANDOFF_REFUSED", /^Not today\.$/, 0],
  ["throws first", () => raise(new Error(`private ${token}`)), "MIDDLEWARE_FAILED", UNSENT, 0],
  ["forgets next", () => {}, "MIDDLEWARE_FAILED", UNSENT, 0],
  ["returns nonsense", () => ({ artifacts: [7] }), "MIDDLEWARE_FAILED", UNSENT, 0],
  ["hangs first", never, "MIDDLEWARE_FAILED", /middlewareTime.*Nothing was sent/, 0],
  ["hangs after", (_, next) => next().then(never), "MIDDLEWARE_FAILED", DONE, 1],
  ["calls next twice", (_, next) => next().then(() => next()), "MIDDLEWARE_FAILED", DONE, 1],
  [
    "refuses after",
    (_, next) => next().then(() => raise(new Refusal("No."))),
    "MIDDLEWARE_FAILED",
    /^No\. agent has/,
    1,
  ],
])("one that %s fails the task, and tells the truth about the work", async ([name, middleware, code, reason, runs]) => {
  const agent = vi.fn(echo);
  const limits = name.startsWith("hangs") ? { middlewareTime: "200ms" } : {};
  const { ask, trail, logs } = await serve([middleware], { agent }, { limits });
  const task = await ask("agent", "hi");
  expect([stateOf(task), codeOf(task)]).toEqual([code === "HANDOFF_REFUSED" ? "REJECTED" : "FAILED", code]);
  expect(reasonOf(task)).toMatch(reason);
  expect(task.artifacts).toBeUndefined();
  expect(agent).toHaveBeenCalledTimes(runs);
  expect(await trail(task)).toHaveLength(runs);
  expect(JSON.stringify([task, logs])).not.toContain(token);
});

test("it answers in place of an agent, or of a failure", async () => {
  const stand = async ({ agent }, next) => (agent === "echo" || (await next()).state.endsWith("FAILED") ? "mine" : "");
  const { ask, trail } = await serve([stand], { echo, broken: () => raise(new Error("broke")) });
  const [own, mended] = [await ask("echo", "hi"), await ask("broken", "hi")];
  for (const task of [own, mended]) expect([stateOf(task), textOf(task)]).toEqual(["COMPLETED", "mine"]);
  expect(await trail(own)).toEqual([]);
});

test("a stream flows under an observer, and shows nothing of the agent's under buffer", async () => {
  const agent = await puppet();
  const wrap = async ({ parts }, next) => {
    const buffer = parts[0].text === "buffer";
    await next({ buffer });
    if (buffer) return "censored";
  };
  const { url } = await serve([wrap], { agent: { a2a: agent.url } });
  const caller = await a2aCaller(url, "JSONRPC 1.0");
  const streamed = async (text) => {
    const events = [];
    const reading = (async () => {
      for await (const event of caller.stream(text)) events.push(event);
    })();
    const turn = await agent.next();
    turn.status("WORKING");
    turn.artifact("early words\n", { lastChunk: true });
    if (text !== "buffer") await vi.waitUntil(() => JSON.stringify(events).includes("early"), PATIENT);
    finish(turn);
    await reading;
    return JSON.stringify(events);
  };
  expect(await streamed("watch")).toContain("TASK_STATE_COMPLETED");
  const buffered = await streamed("buffer");
  expect(buffered).toContain("censored");
  expect(buffered).not.toContain("early");
});

test("one call spans the polls, hears of a cancel, and is made anew after a restart", async () => {
  const adapter = polled();
  const seen = [];
  const shout = async ({ isResumed }, next) => {
    const { state, artifacts } = await next();
    seen.push([isResumed, state.slice(11)]);
    return artifacts[0]?.parts[0].text.toUpperCase();
  };
  const start = () => serve([shout], { slow: { adapter } }, place);
  const place = { directory: scratchFolder(), store: "sqlite:state.db" };
  const first = await start();
  const begin = async () => {
    const task = await first.ask("slow", "go", LATER);
    const { looks } = adapter;
    await vi.waitUntil(() => adapter.looks >= looks + 2, PATIENT);
    return task;
  };

  await (await a2aCaller(first.url, "JSONRPC 1.0")).cancel({ id: (await begin()).id });
  const whole = await begin();
  adapter.isDone = true;
  expect(textOf(await first.ended(whole))).toBe("LATE");
  expect(seen.splice(0)).toEqual([
    [false, "CANCELED"],
    [false, "COMPLETED"],
  ]);

  adapter.isDone = false;
  const parted = await begin();
  await first.gateway.close();
  adapter.isDone = true;
  expect(textOf(await (await start()).ended(parted))).toBe("LATE");
  expect(seen.at(-1)).toEqual([true, "COMPLETED"]);
  expect(adapter.sent).toBe(3);
});

test("the cache lies inside middleware, and a replaced agent empties it", async () => {
  const hits = [];
  const watch = async (_, next) => void hits.push("waybill/cache" in ((await next()).metadata ?? {}));
  const agentsOf = (text) => ({ sage: { run: () => text, cache: { ttl: "1h", skills: "ask" } } });
  const { gateway, ask } = await serve([watch], agentsOf("old"));
  await ask("sage", "hi");
  expect((await ask("sage", "hi")).metadata["waybill/cache"]).toEqual({ age: expect.any(Number) });
  await gateway.reload({ store: "sqlite::memory:", agents: agentsOf("new") });
  expect(textOf(await ask("sage", "hi"))).toBe("new");
  expect(hits).toEqual([false, true, false]);
});
