import { buffer } from "node:stream/consumers";
import { describe, expect, test, vi } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { adminOf } from "../support/admin.js";
import { a2aClient, bearer, ERAS, mcpClient, message, rpc } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { listen } from "../support/http.js";
import { plainWorker } from "../support/inbox.js";
import { mcpServer } from "../support/mcp-server.js";
import { calling, cast } from "../support/model-agents.js";
import { fakeGitHubToken, fakeKey } from "../support/secrets.js";
import { callerSpan, collectorStandIn, metricsOf, metricsText, outline, traceparentOf } from "../support/telemetry.js";

const KEYS = { user: fakeKey(), planner: fakeKey(), ops: fakeKey(), collector: fakeKey() };
const collector = await collectorStandIn();
const servers = { modern: await mcpServer(), legacy: await mcpServer({ era: "legacy" }) };
const shelf = await mcpServer({
  register: (server) =>
    server.registerResource("a", "file:///a", {}, ({ href }) => ({ contents: [{ uri: href, text: "" }] })),
});
const { model, play } = await cast();
const echo = await a2aAgent();
const asker = await a2aAgent({ execute: (turn) => turn.status(turn.isAnswer ? "COMPLETED" : "INPUT_REQUIRED", "Ok?") });
const broken = await a2aAgent({ execute: (turn) => turn.status("FAILED", `A private matter, ${fakeGitHubToken()}`) });
const passer = await a2aAgent({
  execute: (turn) => turn.status("COMPLETED", [{ data: { "waybill/handoff": { to: "echo" } } }]),
});
/** The trace context with which the planner delegates. */
let plannersOwn;
const planner = await a2aAgent({
  async execute(turn) {
    const { "waybill/handle": handle, traceparent } = turn.message.metadata;
    const delegator = await a2aClient(`${running.url}/agents/echo`, { key: KEYS.planner });
    await delegator.send("part", { metadata: { "waybill/handle": handle, traceparent: plannersOwn(traceparent) } });
    turn.status("COMPLETED");
  },
});
const settings = {
  agents: {
    echo: { a2a: echo.url },
    asker: { a2a: asker.url },
    broken: { a2a: broken.url, repeatable: true, onFailure: { retries: 1, backoff: "1ms" } },
    passer: { a2a: passer.url, handsOffTo: ["echo"] },
    planner: { a2a: planner.url, handsOffTo: ["echo"], caller: "planner" },
    modern: { mcp: servers.modern.url },
    legacy: { mcp: servers.legacy.url },
    shelf: { mcp: shelf.url },
    team: { pipeline: ["echo", "asker", "thinker"] },
    thinker: { model: model("brain"), tools: ["modern/echo"] },
    render: { inbox: { workers: ["planner"] } },
  },
  callers: {
    user: { key: KEYS.user, allow: "*" },
    planner: { key: KEYS.planner },
    ops: { key: KEYS.ops, admin: true, allow: "*" },
  },
  egress: { allow: ["127.0.0.1"] },
};
const env = { OTEL_EXPORTER_OTLP_HEADERS: `x-team=${KEYS.collector}`, OTEL_SERVICE_NAME: "front-desk" };
const running = await gateway({ ...settings, telemetry: { endpoint: collector.url } }, { env });

async function send(agent, headers, fields, { url = running.url, text = "hello" } = {}) {
  const all = { ...bearer(KEYS.user), "a2a-version": "1.0", connection: "close", ...headers };
  return (await rpc(`${url}/agents/${agent}/a2a`, "SendMessage", { message: message(text, fields) }, all)).result.task;
}

const lastPost = ({ requests }) => requests.findLast(({ body }) => /^(Send|tools\/call)/.test(body?.method)).headers;
const named = (spans, name) => spans.find((span) => span.name === name);

describe("traces", () => {
  test("an A2A agent gets the handoff's span, and no other header of the caller's", async () => {
    const caller = callerSpan();
    const headers = { traceparent: caller.traceparent, tracestate: "a=1, b=2", baggage: "user=ann", "x-mine": "1" };
    const task = await send("echo", headers, { metadata: { baggage: "user=ann" } });
    const spans = await collector.trace(caller, 2);
    expect(outline(spans, caller)).toEqual(["task echo", "  invoke_agent echo"]);

    const expected = { traceparent: traceparentOf(named(spans, "invoke_agent echo")), tracestate: "a=1,b=2" };
    expect(lastPost(echo)).toMatchObject(expected);
    expect(echo.messages.at(-1).metadata).toMatchObject(expected);
    expect(JSON.stringify(echo.requests)).not.toMatch(/baggage|x-mine/);
    expect(named(spans, "task echo")).toMatchObject({
      kind: 2,
      traceState: "a=1,b=2",
      attributes: { "waybill.task.id": task.id, "waybill.task.state": "completed", "waybill.caller": "user" },
      resource: { "service.name": "front-desk" },
    });
    expect(collector.requests.at(-1)).toMatchObject({ url: "/v1/traces", headers: { "x-team": KEYS.collector } });
  });

  test("a trace in _meta reaches an MCP server of either era", async () => {
    const callers = { modern: callerSpan(), legacy: callerSpan() };
    for (const era of ERAS) {
      const client = await mcpClient(`${running.url}/mcp`, { era, key: KEYS.user });
      const _meta = { traceparent: callers[era].traceparent };
      await client.callTool({ name: `${era}__echo`, arguments: { text: "hi" }, _meta });
    }
    for (const era of ERAS) {
      const spans = await collector.trace(callers[era], 2);
      expect(outline(spans, callers[era])).toEqual([`task ${era}`, "  tools/call echo"]);
      const span = named(spans, "tools/call echo");
      expect(span).toMatchObject({
        kind: 3,
        attributes: { "gen_ai.tool.name": "echo", "server.port": servers[era].port },
      });
      expect(servers[era].calls().at(-1)._meta.traceparent).toBe(traceparentOf(span));
      expect(lastPost(servers[era]).traceparent).toBe(traceparentOf(span));
    }
  });

  test("an inbox's worker gets the handoff's span", async () => {
    const caller = callerSpan();
    const worker = plainWorker(running.url, "render", KEYS.planner);
    const sending = send("render", { traceparent: caller.traceparent, tracestate: "a=1" });
    const claim = await worker.claim();
    await worker.report(claim, "completed", "Drawn.");
    await sending;
    const span = named(await collector.trace(caller, 2), "invoke_agent render");
    expect(claim.trace).toEqual({ traceparent: traceparentOf(span), tracestate: "a=1" });
  });

  test.each([
    ["a collector that refuses JSON gets protobuf from then on", undefined, ["json", "x-protobuf", "x-protobuf"]],
    ["a protocol that is set is the only one sent", "http/protobuf", ["x-protobuf", "x-protobuf"]],
  ])("%s", async (_, protocol, types) => {
    const [sent, taken] = [[], []];
    const { url: endpoint } = await listen(async (request, response) => {
      const [type, body] = [request.headers["content-type"].replace("application/", ""), await buffer(request)];
      sent.push(type);
      if (type !== "json") taken.push(body);
      response.writeHead(type === "json" ? 415 : 200).end();
    });
    const { url } = await gateway({ ...settings, telemetry: { endpoint, protocol } });
    for (const { traceparent, traceId } of [callerSpan(), callerSpan()]) {
      await send("echo", { traceparent }, {}, { url });
      const hasEnded = (body) => body.includes(traceId, "hex") && body.includes("task echo");
      await vi.waitUntil(() => taken.some(hasEnded), { timeout: 20_000 });
    }
    expect(sent.slice(0, types.length)).toEqual(types);
    expect(sent.lastIndexOf("json")).toBe(types.lastIndexOf("json"));
  });

  test("reading a resource passes the context in its _meta on as it is", async () => {
    const { traceparent } = callerSpan();
    const client = await mcpClient(`${running.url}/agents/shelf/mcp`, { key: KEYS.user });
    await client.readResource({ uri: "file:///a", _meta: { traceparent, baggage: "user=ann" } });
    const { headers, body } = shelf.requests.findLast(({ body }) => body?.method === "resources/read");
    expect([headers.traceparent, body.params._meta.traceparent]).toEqual([traceparent, traceparent]);
    expect(body.params._meta).not.toHaveProperty("baggage");
  });

  test("handovers, retries and delegations nest under their task", async () => {
    const [handed, failed, told, astray] = [callerSpan(), callerSpan(), callerSpan(), callerSpan()];
    await send("passer", handed);
    await send("broken", failed);
    plannersOwn = (given) => given;
    await send("planner", told);
    plannersOwn = () => callerSpan().traceparent;
    await send("planner", astray);

    const handover = ["task passer", "  invoke_agent passer", "  invoke_agent echo"];
    expect(outline(await collector.trace(handed, 3), handed)).toEqual(handover);
    const tries = await collector.trace(failed, 3);
    expect(outline(tries, failed)).toEqual(["task broken", "  invoke_agent broken", "  invoke_agent broken"]);
    for (const span of tries)
      expect([span.status, span.attributes["error.type"]]).toEqual([{ code: 2 }, "AGENT_ERROR"]);
    const delegation = ["task planner", "  invoke_agent planner", "    task echo", "      invoke_agent echo"];
    for (const caller of [told, astray]) expect(outline(await collector.trace(caller, 4), caller)).toEqual(delegation);
  });

  test("the parent decides what is sampled, and a malformed one begins a new trace", async () => {
    const unsampled = callerSpan("00");
    await send("echo", unsampled);
    expect(lastPost(echo).traceparent).toMatch(new RegExp(`^00-${unsampled.traceId}-\\w{16}-00$`));
    await send("echo", { traceparent: `00-${"0".repeat(32)}-${"1".repeat(16)}-01`, tracestate: "a=1" });
    const { traceparent, tracestate } = lastPost(echo);
    const spans = await collector.trace({ traceId: traceparent.split("-")[1] }, 2);
    expect([outline(spans, {}), tracestate]).toEqual([["task echo", "  invoke_agent echo"], undefined]);
    expect(collector.spans().filter(({ traceId }) => traceId === unsampled.traceId)).toEqual([]);
  });

  test("without a collector, a caller's context is passed on as it is, and none is made up", async () => {
    const { url } = await gateway({ ...settings, agents: { ...settings.agents, team: { pipeline: ["echo"] } } });
    const [outer, inner] = [callerSpan(), callerSpan()];
    const given = { traceparent: inner.traceparent, tracestate: "a=1" };
    await send("team", outer, { metadata: given }, { url });
    expect([lastPost(echo), echo.messages.at(-1).metadata]).toMatchObject([given, given]);
    await send("echo", { ...outer, tracestate: `a=${KEYS.user}` }, {}, { url });
    expect([lastPost(echo).traceparent, lastPost(echo).tracestate]).toEqual([outer.traceparent, undefined]);
    await send("echo", {}, { metadata: { traceparent: "nonsense" } }, { url });
    expect([lastPost(echo).traceparent, echo.messages.at(-1).metadata.traceparent]).toEqual([undefined, undefined]);
  });
});

describe("metrics", () => {
  const scrape = () => metricsOf(running.url, KEYS.ops);

  test("they are for an admin", async () => {
    const statusFor = async (key) =>
      (await fetch(`${running.url}/metrics`, { headers: { ...bearer(key), connection: "close" } })).status;
    expect([await statusFor(), await statusFor(KEYS.user), await statusFor(KEYS.ops)]).toEqual([401, 403, 200]);
  });

  test("they count everyone's tasks, handoffs, findings, refusals and tokens, each once", async () => {
    const before = await scrape();
    play("brain", { text: "Done." });
    await send("team", {}, {}, { text: `see ${fakeGitHubToken()}` });
    await send("broken");
    await send("thinker");
    await send("echo", bearer(KEYS.ops));
    await rpc(`${running.url}/a2a`, "GetTask", { id: "none" }, { ...bearer(KEYS.user), "a2a-version": "1.0" });

    const after = await scrape();
    const growth = Object.entries(after).map(([series, value]) => [series, value - (before[series] ?? 0)]);
    expect(Object.fromEntries(growth)).toMatchObject({
      'tasks_total{agent="echo",state="completed"}': 2,
      'tasks_total{agent="broken",state="failed",code="AGENT_ERROR"}': 1,
      'handoffs_total{agent="broken",state="failed",code="AGENT_ERROR"}': 2,
      'handoffs_total{agent="asker",state="input_required"}': 1,
      'handoff_duration_seconds_bucket{agent="echo",le="+Inf"}': 2,
      'open_tasks{phase="waiting"}': 2,
      'stripped_total{direction="request",rule="github-token"}': 1,
      'stripped_total{direction="reply",rule="github-token"}': 2,
      'refusals_total{code="TASK_NOT_FOUND"}': 1,
      'model_calls_total{model="brain",operation="chat"}': 1,
    });
    expect(after['model_tokens_total{model="brain",type="output"}']).toBeGreaterThan(0);
    expect(after).toMatchObject({ 'agents{agent="echo",kind="a2a",state="up"}': 1, store_up: 1, draining: 0 });
  });

  test("agents that register share one label", async () => {
    const admin = adminOf(running.url, KEYS.ops);
    for (const name of ["guest-1", "guest-2"]) {
      await admin("PUT", `/agents/${name}`, { a2a: echo.url });
      await send(name);
    }
    const text = await metricsText(running.url, KEYS.ops);
    expect(text).toContain('waybill_tasks_total{agent="(other)",state="completed"} 2');
    expect(text).not.toMatch(/guest|user/);
  });
});

test("a failed task is logged with its trace, and without what its agent said", async () => {
  const caller = callerSpan();
  const { id } = await send("broken", caller);
  const lines = () => running.logs.map((entry) => JSON.stringify(entry));
  const line = await vi.waitUntil(() => lines().find((text) => text.includes(id)), 10_000);
  for (const part of ["warn", "AGENT_ERROR", caller.traceId]) expect(line).toContain(part);
  await collector.trace(caller, 3);
  expect(JSON.stringify([running.logs, collector.spans()])).not.toMatch(/private matter|hello/);
});

// What a test starts ends with it, so the restart comes last.
test("a team's steps and a model's calls nest, across a question and a restart", async () => {
  play("brain", calling(["modern__echo", { text: "hi" }]), { text: "Done." });
  const [caller, later] = [callerSpan(), callerSpan()];
  const { id } = await send("team", caller);
  await collector.trace(caller, 4);
  await running.restart();
  expect((await send("team", later, { taskId: id })).status.state).toBe("TASK_STATE_COMPLETED");

  const spans = await collector.trace(caller, 14);
  expect(outline(spans, caller).sort()).toEqual(
    [
      "task team",
      "  invoke_agent team",
      "    task echo",
      "      invoke_agent echo",
      "    task asker",
      "      invoke_agent asker",
      "      invoke_agent asker",
      "  invoke_agent team",
      "    task thinker",
      "      invoke_agent thinker",
      "        chat brain",
      "        task modern",
      "          tools/call echo",
      "        chat brain",
    ].sort(),
  );
  const second = spans.findLast(({ name }) => name === "invoke_agent team");
  expect(second.links).toMatchObject([{ traceId: later.traceId, spanId: later.spanId }]);
  expect(named(spans, "task thinker").parentSpanId).toBe(second.spanId);
  expect(named(spans, "chat brain").attributes["gen_ai.usage.input_tokens"]).toBeGreaterThan(0);
});
