import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { decodeJwt } from "jose";
import { expect, test, vi } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { a2aClient, bearer, ERAS, mcpClient, message, rpc, textOf } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { postJson } from "../support/http.js";
import { fakeKey } from "../support/secrets.js";

const KEYS = { user: fakeKey(), planner: fakeKey(), rival: fakeKey() };
const PATIENT = { timeout: 15_000 };
const LATER = { returnImmediately: true };
const claimsOf = (sent) => decodeJwt(sent.metadata["waybill/handle"]);
const aborted = ({ signal }) => new Promise((resolve) => signal.addEventListener("abort", resolve));

/** Hears of the planner's next turn. The test then acts as the planner, and the turn lasts until it is canceled. */
let onTurn;
const planner = await a2aAgent({
  streaming: true,
  execute(turn) {
    turn.status("WORKING", "planning");
    onTurn(turn);
    return aborted(turn);
  },
});
const helper = await a2aAgent({
  streaming: true,
  execute(turn) {
    const [{ text }] = turn.message.parts;
    if (text === "ask") return turn.status("INPUT_REQUIRED", "Which?");
    if (text === "hold") {
      turn.status("WORKING", "holding");
      return aborted(turn);
    }
    turn.artifact(`did ${text}`);
    turn.status("COMPLETED");
  },
});
const { url } = await gateway({
  agents: {
    planner: { a2a: planner.url, handsOffTo: ["helper", "planner"], caller: "planner" },
    rival: { a2a: planner.url, handsOffTo: ["helper"], caller: "rival" },
    helper: { a2a: helper.url },
    closed: { a2a: helper.url },
  },
  callers: {
    user: { key: KEYS.user, allow: ["planner", "closed"] },
    planner: { key: KEYS.planner },
    rival: { key: KEYS.rival },
  },
  limits: { hops: 4 },
});
const user = await a2aClient(`${url}/agents/planner`, { key: KEYS.user });
const delegator = await a2aClient(`${url}/agents/helper`, { key: KEYS.planner });
const call = (who, method, params) => rpc(`${url}/a2a`, method, params, bearer(KEYS[who]));
const stateOf = async (id) => (await user.get(id)).status.state;

/** Starts a task at the planner, and gives it with the planner's turn and the metadata that shows its handle. */
async function plan(client = user, fields = {}) {
  const started = new Promise((resolve) => (onTurn = resolve));
  const task = await client.send("plan", { configuration: LATER, ...fields });
  const turn = await started;
  return { task, turn, metadata: { "waybill/handle": turn.message.metadata["waybill/handle"] } };
}

test("a child is the owner's, lies under its parent, and shares its deadline and hops", async () => {
  const { task, turn, metadata } = await plan();
  const child = await delegator.send(`it with ${KEYS.planner}`, { metadata });
  expect(textOf(child)).toMatch(/^did it with \[stripped:/);
  const { deadline } = claimsOf(turn.message).budget;
  const claims = claimsOf(helper.messages.at(-1));
  expect(claims).toMatchObject({ sub: "user", task: child.id, path: ["planner"], budget: { hops: 2, deadline } });
  expect(claims.parents).toHaveLength(1);
  const { handoffs } = await (await fetch(`${url}/trails/${task.id}`, { headers: bearer(KEYS.user) })).json();
  expect(handoffs.map(({ agent }) => agent)).toEqual(["planner", "helper"]);

  const messageId = crypto.randomUUID();
  const sibling = await delegator.send("two", { metadata, messageId });
  expect((await delegator.send("two", { metadata, messageId })).id).toBe(sibling.id);
  await delegator.send("three", { metadata });
  expect(helper.messages.slice(-2).map((sent) => claimsOf(sent).budget.hops)).toEqual([1, 0]);
  await expect(delegator.send("four", { metadata })).rejects.toThrow(/limits.hops.*planner → helper/);
});

test("the delegator gets, streams, answers and cancels its child, and no other task", async () => {
  const { task, metadata } = await plan();
  const asked = await delegator.send("ask", { metadata, contextId: "mine" });
  expect((await delegator.get(asked.id)).status.state).toBe("TASK_STATE_INPUT_REQUIRED");
  const stream = await postJson(`${url}/a2a/tasks/${asked.id}:subscribe`, {}, bearer(KEYS.planner));
  expect(textOf(await delegator.send("this", { taskId: asked.id, contextId: "mine" }))).toBe("did this");
  expect(await stream.text()).toContain("did this");

  const held = await delegator.send("hold", { metadata, configuration: LATER });
  for (const [who, id] of [
    ["planner", task.id],
    ["rival", held.id],
  ]) {
    for (const method of ["GetTask", "CancelTask"]) expect((await call(who, method, { id })).error.code).toBe(-32001);
  }
  await call("planner", "CancelTask", { id: held.id });
  expect([await stateOf(held.id), await stateOf(task.id)]).toEqual(["TASK_STATE_CANCELED", "TASK_STATE_WORKING"]);
});

test("a delegator's ids neither collide with the owner's nor reach into its context", async () => {
  const ids = { messageId: crypto.randomUUID(), contextId: crypto.randomUUID() };
  const { task, metadata } = await plan(user, ids);
  const child = await delegator.send("one", { metadata, ...ids });
  expect(child.id).not.toBe(task.id);
  expect(child.contextId).not.toBe(task.contextId);
  expect((await delegator.send("two", { metadata, contextId: child.contextId })).contextId).toBe(child.contextId);
  expect(new Set(helper.messages.slice(-2).map(({ contextId }) => contextId)).size).toBe(1);
});

test("children end with their parent, at any depth, and its handle then opens nothing", async () => {
  const top = await plan();
  const middle = await plan(await a2aClient(`${url}/agents/planner`, { key: KEYS.planner }), {
    metadata: top.metadata,
  });
  const leaf = await delegator.send("hold", { metadata: middle.metadata, configuration: LATER });
  await vi.waitFor(async () => expect((await user.get(leaf.id)).status.message).toBeDefined(), PATIENT);
  expect(claimsOf(helper.messages.at(-1)).path).toEqual(["planner", "planner"]);

  await call("user", "CancelTask", { id: top.task.id });
  await vi.waitFor(() => expect(helper.canceled).toContain(helper.messages.at(-1).taskId), PATIENT);
  expect(await stateOf(leaf.id)).toBe("TASK_STATE_CANCELED");
  await expect(delegator.send("late", { metadata: top.metadata })).rejects.toThrow(/handoff is over/);
});

test("no handle, another's or an altered one gives no rights, and a good one none beyond handsOffTo", async () => {
  const { metadata } = await plan();
  const [header, body, signature] = metadata["waybill/handle"].split(".");
  const claims = { ...JSON.parse(Buffer.from(body, "base64url")), to: "rival" };
  const altered = [header, Buffer.from(JSON.stringify(claims)).toString("base64url"), signature].join(".");
  const before = helper.messages.length;
  for (const [who, skill, shown, why] of [
    ["planner", "helper/echo", undefined, /Send your own handle/],
    ["planner", "closed/echo", metadata, /no skill/],
    ["rival", "helper/echo", metadata, /caller is not rival/],
    ["rival", "helper/echo", { "waybill/handle": altered }, /altered/],
    ["user", "helper/echo", metadata, /no skill/],
  ]) {
    const { error } = await call(who, "SendMessage", { message: message("go", { skill, metadata: shown }) });
    expect(error.message).toMatch(why);
  }
  expect(helper.messages).toHaveLength(before);
});

test.each(ERAS)("a %s MCP client lists its handsOffTo, delegates by _meta, and answers a question", async (era) => {
  const { metadata: _meta } = await plan();
  const mcp = await mcpClient(`${url}/mcp`, { era, key: KEYS.planner, capabilities: { elicitation: { form: {} } } });
  const answer = ({ params }) => ({
    action: "accept",
    content: { [Object.keys(params.requestedSchema.properties)[0]]: "that" },
  });
  mcp.setRequestHandler(era === "modern" ? "elicitation/create" : ElicitRequestSchema, answer);
  const names = (await mcp.listTools()).tools.map(({ name }) => name);
  expect(names.filter((name) => !name.startsWith("waybill__"))).toEqual(["planner__echo", "helper__echo"]);

  const result = await mcp.callTool({ name: "helper__echo", arguments: { message: "ask" }, _meta });
  expect(result.content).toEqual([{ type: "text", text: "did that" }]);
  const { id: taskId } = result._meta["waybill/task"];
  expect((await mcp.callTool({ name: "waybill__task_status", arguments: { taskId } })).content).toEqual(result.content);
  await expect(mcp.callTool({ name: "helper__echo", arguments: { message: "go" } })).rejects.toThrow(/own handle/);
});
