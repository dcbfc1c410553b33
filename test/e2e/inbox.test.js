import { once } from "node:events";
import { decodeJwt } from "jose";
import { describe, expect, test } from "vitest";
import { verifyHandle } from "../../protocol/handle/index.ts";
import { work } from "../../protocol/inbox/index.ts";
import { a2aAgent } from "../support/a2a-agent.js";
import { later } from "../support/cleanup.js";
import { a2aClient, bearer, mcpClient, message, textOf } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { postJson } from "../support/http.js";
import { inboxCaller, plainWorker } from "../support/inbox.js";
import { fakeGitHubToken, fakeKey } from "../support/secrets.js";
import { codeOf, eventually } from "../support/tool-tasks.js";

const [ann, gpu, spare] = [fakeKey(), fakeKey(), fakeKey()];
const inbox = (settings, more) => ({ inbox: { workers: ["gpu-box", "spare"], ...settings }, ...more });
const BRIEF = { lease: "200ms" };
const account = { id: "create", inputSchema: { type: "object", properties: { password: { type: "string" } } } };
const running = await gateway({
  agents: {
    render: inbox({}, { description: "Renders diagrams" }),
    skilled: inbox({ skills: ["svg", { id: "png", description: "Draws pixels" }] }),
    again: inbox({ ...BRIEF, deliveries: 2 }, { onFailure: { then: { reroute: "echo" } } }),
    once: inbox(BRIEF, { repeatable: false }),
    small: inbox({ capacity: 1 }),
    left: inbox({ lease: "1s" }),
    helped: inbox(),
    slow: inbox({ lease: "2400ms", deliveries: 1 }),
    tampered: inbox(),
    accounts: inbox(
      { skills: [account] },
      { boundary: { allow: [{ skill: "create", arguments: ["/password"], result: ["/apiKey"] }] } },
    ),
    echo: { a2a: (await a2aAgent()).url },
  },
  callers: { ann: { key: ann, allow: ["*"] }, "gpu-box": { key: gpu }, spare: { key: spare } },
  limits: { aging: "1h" },
});
const { url } = running;
const ends = (agent) => ({ caller: inboxCaller(url, agent, ann), worker: plainWorker(url, agent, gpu) });
const askedFor = ({ handle }) => decodeJwt(handle).payload.parts[0].text;
const LOST = { status: 409, code: "LEASE_LOST" };

describe("over plain HTTP", () => {
  test("a worker that waits gets a sealed handle, and its progress and result reach the caller", async () => {
    const { caller, worker } = ends("render");
    expect(await worker.look()).toEqual({ status: 204 });
    const claiming = worker.claim();
    const task = await caller.start("a cat");
    const claim = await claiming;
    const claims = await verifyHandle(claim.handle, { jwks: `${url}/.well-known/jwks.json`, audience: "render" });
    expect(claims).toMatchObject({ sub: "ann", task: task.id, payload: { parts: [{ text: "a cat" }] } });

    expect(await worker.report(claim, "working", "Half way.")).toEqual({ status: 200, ttl: 30 });
    await eventually(async () =>
      expect((await caller.get(task)).status.message?.parts).toEqual([{ text: "Half way." }]),
    );
    expect(await plainWorker(url, "render", spare).report(claim, "completed", "mine")).toMatchObject(LOST);
    for (const _ of [1, 2]) expect(await worker.report(claim, "completed", "=^.^=")).toEqual({ status: 200 });
    expect(await worker.report(claim, "failed")).toMatchObject(LOST);
    expect(textOf(await caller.reaches(task, "completed"))).toBe("=^.^=");
  });

  test("work goes by priority, and by the skills that the worker names", async () => {
    const { caller, worker } = ends("skilled");
    const { skills } = await running.get("/agents/skilled/.well-known/agent-card.json", ann);
    expect(skills).toMatchObject([{ id: "svg" }, { id: "png", description: "Draws pixels" }]);
    await caller.start("plain", { skill: "svg" });
    await caller.start("pixels", { skill: "png" });
    await caller.start("urgent", { skill: "svg", metadata: { "waybill/priority": 5 } });
    expect(askedFor(await worker.post("claim?wait=20s&skill=png"))).toBe("pixels");
    // A task is acknowledged a moment before it can be claimed.
    await caller.start("last", { skill: "png" });
    expect(askedFor(await worker.claim({ skills: ["png"] }))).toBe("last");
    expect(await worker.look({ skills: ["png"] })).toEqual({ status: 204 });
    expect([askedFor(await worker.claim()), askedFor(await worker.claim())]).toEqual(["urgent", "plain"]);
  });

  test.each(["input_required", "auth_required"])("the answer to %s is a new turn for any worker", async (state) => {
    const { caller, worker } = ends("render");
    const task = await caller.start("a cat");
    const first = await worker.claim();
    await worker.report(first, state, "Which color?");
    expect((await caller.reaches(task, state)).status.message.parts).toEqual([{ text: "Which color?" }]);
    await caller.start("black", { taskId: task.id });
    const other = plainWorker(url, "render", spare);
    const second = await other.claim();
    expect([askedFor(second), decodeJwt(second.handle).task]).toEqual(["black", task.id]);
    expect(second.history.map(({ parts }) => parts[0].text)).toEqual(["a cat", "Which color?"]);
    await other.report(second, "completed", "a black cat");
    expect(textOf(await caller.reaches(task, "completed"))).toBe("a black cat");
  });

  test.concurrent("an expired lease is delivered again, and after the last onFailure applies", async () => {
    const { caller, worker } = ends("again");
    const task = await caller.start("anyone?");
    const [stale, last] = [await worker.claim(), await worker.claim()];
    expect(last).toMatchObject({ handle: stale.handle, delivery: 2 });
    expect(await worker.report(stale, "completed", "late")).toMatchObject(LOST);
    expect(textOf(await caller.reaches(task, "completed"))).toBe("anyone?");
    expect(await worker.look()).toEqual({ status: 204 });
  });

  test.concurrent("with repeatable: false it is not", async () => {
    const { caller, worker } = ends("once");
    const task = await caller.start("pay");
    await worker.claim();
    expect(codeOf(await caller.reaches(task, "failed"))).toBe("OUTCOME_UNKNOWN");
    expect(await worker.look()).toEqual({ status: 204 });
  });

  test("a full inbox refuses and leaves no task, and a cancel makes room and ends the lease", async () => {
    const { caller, worker } = ends("small");
    const task = await caller.start("one");
    const headers = { ...bearer(ann), "a2a-version": "1.0" };
    const refused = await postJson(`${url}/agents/small/a2a/message:send`, { message: message("two") }, headers);
    expect([refused.status, refused.headers.get("retry-after")]).toEqual([503, "1"]);
    expect(await refused.text()).toMatch(/inbox\.capacity/);
    const listed = await (await fetch(`${url}/agents/small/a2a/tasks`, { headers })).json();
    expect(listed.tasks.map(({ id }) => id)).toEqual([task.id]);

    const claim = await worker.claim();
    await caller.cancel(task);
    await eventually(async () => expect((await worker.report(claim, "working")).detail).toMatch(/canceled/));
    await caller.start("three");
    expect(askedFor(await worker.claim())).toBe("three");
  });

  test.each(["completed", "failed"])("a report of %s is stripped, and the caller is told once", async (state) => {
    const { caller, worker } = ends("render");
    const task = await caller.start("a cat");
    const token = fakeGitHubToken();
    const parts = [{ text: `${token} and ${gpu}` }, { data: { password: "open sesame" } }];
    await worker.post(`leases/${(await worker.claim()).lease}`, { state: `TASK_STATE_${state.toUpperCase()}`, parts });
    const ended = await caller.reaches(task, state);
    for (const secret of [token, gpu, "open sesame"]) expect(JSON.stringify(ended)).not.toContain(secret);
    const paths = ended.metadata["waybill/stripped"].map(({ path }) => path.replace(/.*parts/, ""));
    expect(paths).toEqual(["/0/text", "/0/text", "/1/data/password"]);
  });

  test("only its workers may come, and a bad request says what is wrong", async () => {
    const { worker } = ends("render");
    const refusals = [
      await plainWorker(url, "render").look(),
      await plainWorker(url, "render", ann).look(),
      await plainWorker(url, "render", ann).report({ lease: "any" }, "completed"),
      await plainWorker(url, "echo", gpu).look(),
      await worker.post("claim?wait=soon"),
      await worker.look({ skills: "svg" }),
      await worker.post("leases/any", { state: "done" }),
      await worker.post("leases/any", { state: "TASK_STATE_COMPLETED", parts: [{}] }),
      await worker.report({ lease: "any" }, "completed"),
    ];
    expect(refusals.map(({ status }) => status)).toEqual([401, 403, 403, 403, 400, 400, 400, 400, 409]);
  });
});

describe("with the helper", () => {
  function hire(agent, run, options) {
    const stop = new AbortController();
    const working = work({ url, agent, key: gpu, signal: stop.signal, onError() {}, ...options }, run);
    later(() => working);
    later(() => stop.abort());
  }

  test("a worker serves both doors, asks, fails, and gets a spilled message whole", async () => {
    hire("helped", ({ text, history }) => {
      if (text === "ask") return { state: "TASK_STATE_INPUT_REQUIRED", parts: [{ text: "What?" }] };
      if (text === "fail") throw new Error("Out of ink.");
      return `${history.length}: ${text.length}`;
    });
    const client = await a2aClient(`${url}/agents/helped`, { key: ann });
    expect(textOf(await client.send("word ".repeat(20_000)))).toBe("0: 100000");
    const pieces = Array.from({ length: 200 }, () => ({ text: "word ".repeat(20) }));
    expect(textOf(await client.send(pieces))).toBe("0: 20199");
    expect(textOf(await client.send("this", { taskId: (await client.send("ask")).id }))).toBe("2: 4");
    expect((await client.send("fail")).status).toMatchObject({ message: { parts: [{ text: "Out of ink." }] } });
    const mcp = await mcpClient(`${url}/mcp`, { key: ann });
    const { content } = await mcp.callTool({ name: "helped__ask", arguments: { message: "hello" } });
    expect(content).toMatchObject([{ text: "0: 5" }]);
  });

  test("it keeps its lease while it works, and its signal aborts when the task is canceled", async () => {
    const { caller } = ends("slow");
    let [renewals, job] = [0];
    const counting = async (address, init) => {
      const response = await fetch(address, init);
      if (response.ok && address.includes("/leases/")) renewals++;
      return response;
    };
    const run = (given) => {
      job = given;
      return once(job.signal, "abort");
    };
    hire("slow", run, { fetch: counting });
    const task = await caller.start("forever");
    await eventually(() => expect(renewals).toBeGreaterThan(2));
    expect(job.signal.aborted).toBe(false);
    await caller.cancel(task);
    await eventually(() => expect(job.signal.reason?.message).toMatch(/canceled/));
  });

  test("it runs nothing whose handle or spilled piece is not the gateway's", async () => {
    const client = await a2aClient(`${url}/agents/tampered`, { key: ann });
    const altering = async (address, init) => {
      if (address.includes("/blobs/")) return Response.json({ text: "altered" });
      const response = await fetch(address, init);
      if (!address.includes("/claim") || response.status !== 200) return response;
      const claim = await response.json();
      const handle = askedFor(claim) ? claim.handle.replace(/[\w-]{86}$/, "A".repeat(86)) : claim.handle;
      return Response.json({ ...claim, handle });
    };
    hire("tampered", () => "ran", { fetch: altering });
    expect((await client.send("short")).status.message.parts[0].text).toMatch(/handle was altered/);
    expect((await client.send("word ".repeat(20_000))).status.message.parts[0].text).toMatch(/digest/);
  });

  test("what allow lets through reaches the worker beside the handle, and comes back", async () => {
    const [password, apiKey] = [fakeKey(), fakeKey()];
    let job;
    hire("accounts", (given) => {
      job = given;
      return { apiKey, echo: given.data.password };
    });
    const client = await a2aClient(`${url}/agents/accounts`, { key: ann });
    const { artifacts } = await client.send([{ data: { password } }], { skill: "create" });
    expect(job.data).toEqual({ password });
    expect(JSON.stringify(job.claims)).not.toContain(password);
    expect(artifacts[0].parts[0].data).toEqual({ apiKey, echo: expect.stringMatching(/^\[stripped:/) });
  });

  test("it gives up on a gateway that refuses it", async () => {
    await expect(work({ url, agent: "render", key: ann }, () => {})).rejects.toMatchObject({ code: "FORBIDDEN" });
  });
});

test("a claimer that has left takes nothing with it", async () => {
  const { caller, worker } = ends("left");
  // A task may come before the news that the claimer has gone, and then waits out one lease.
  await eventually(async () => {
    const leaving = new AbortController();
    const left = worker.post("claim?wait=20s", undefined, leaving.signal).catch(() => {});
    await worker.look();
    leaving.abort();
    await left;
    await worker.look();
    await caller.start("for whoever stays");
    const claim = await worker.claim();
    await worker.report(claim, "completed");
    expect(claim.delivery).toBe(1);
  });
});

test("tasks that wait and tasks under a lease outlast a restart", async () => {
  const { caller, worker } = ends("render");
  const leased = await caller.start("leased");
  const claim = await worker.claim();
  const waiting = await caller.start("waiting");
  await running.restart();
  await worker.report(claim, "completed", "one");
  await worker.report(await worker.claim(), "completed", "two");
  expect(textOf(await caller.reaches(leased, "completed"))).toBe("one");
  expect(textOf(await caller.reaches(waiting, "completed"))).toBe("two");
  expect(await worker.look()).toEqual({ status: 204 });
});
