import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { describe, expect, test, vi } from "vitest";
import { ERAS, mcpClient } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { legacyWire, messagesOf, modernWire } from "../support/mcp-wire.js";
import { fakeKey } from "../support/secrets.js";
import { ORDER_FORM, SIGN_IN_URL, say, talkingAgent, taskIdOf } from "../support/talking-agent.js";

const PATIENCE = 10_000;
const agent = await talkingAgent();
const agents = { agent: { a2a: agent.url } };
const url = `${(await gateway({ agents })).url}/mcp`;

const accept = (content) => ({ action: "accept", content });

/** An official client that gives these answers in turn, and keeps what it was `asked`. */
async function answering(era, answers, elicitation = { form: {}, url: {} }) {
  const client = await mcpClient(url, { era, capabilities: { elicitation } });
  const asked = [];
  client.setRequestHandler(
    era === "modern" ? "elicitation/create" : ElicitRequestSchema,
    ({ params }) => answers[asked.push(params) - 1],
  );
  return { asked, call: (message) => client.callTool(say(message)) };
}

describe.each(ERAS)("a %s client", (era) => {
  test("is asked by a form with one string, as often as the agent likes, and answers the same task", async () => {
    const { asked, call } = await answering(era, [accept({ answer: "again" }), accept({ answer: "red" })], {});
    expect((await call("ask")).content).toEqual([{ type: "text", text: "red" }]);
    expect(asked).toMatchObject(Array(2).fill({ message: "Which colour?", requestedSchema: { required: ["answer"] } }));
    expect(new Set(agent.messages.slice(-3).map(({ taskId }) => taskId)).size).toBe(1);
  });

  test("is asked by the agent's own flat schema", async () => {
    const { asked, call } = await answering(era, [accept({ size: "M", count: 2 })]);
    expect((await call("form")).structuredContent).toEqual({ size: "M", count: 2 });
    expect(asked[0].requestedSchema).toEqual(ORDER_FORM);
  });

  test("tells the agent by declining, and ends the task by canceling", async () => {
    const { call } = await answering(era, [{ action: "decline" }, { action: "cancel" }]);
    expect((await call("ask")).content[0].text).toContain("declined");
    expect(await call("ask")).toMatchObject({
      isError: true,
      _meta: { "waybill/task": { state: "TASK_STATE_CANCELED" } },
    });
    await vi.waitFor(() => expect(agent.canceled).toContain(agent.messages.at(-1).taskId), PATIENCE);
  });

  test("is sent to a sign-in URL", async () => {
    const { asked, call } = await answering(era, [{ action: "accept" }]);
    expect((await call("sign in"))._meta["waybill/task"].state).toBe("TASK_STATE_COMPLETED");
    expect(asked).toMatchObject([{ mode: "url", url: SIGN_IN_URL }]);
  });

  test("never gets a form for a sign-in or a secret", async () => {
    const { asked, call } = await answering(era, [], {});
    expect((await call("sign in")).content[0].text).toContain(SIGN_IN_URL);
    expect((await call("secret")).content[0].text).toContain("Log in.");
    expect(asked).toEqual([]);
  });

  test("without elicitation gets the question in words, and answers through the reply tool", async () => {
    const client = await mcpClient(url, { era });
    const notice = await client.callTool(say("ask"));
    const { id: taskId, contextId } = notice._meta["waybill/task"];
    expect(notice.content[0].text).toMatch(
      new RegExp(`Which colour.*waybill__task_reply.*${taskId}.*${contextId}`, "s"),
    );
    const reply = { name: "waybill__task_reply", arguments: { taskId, message: "red" } };
    expect((await client.callTool(reply)).content).toEqual([{ type: "text", text: "red" }]);
    expect((await client.callTool(reply)).isError).toBe(true);
  });
});

test("a task's questions come under keys that are never used again", async () => {
  const tasks = new TasksClientExtension();
  await mcpClient(url, { extensions: [tasks] });
  const { taskId } = (await tasks.callTool(say("ask"))).task;
  const nextKey = () =>
    vi.waitFor(async () => {
      const { status, inputRequests } = await tasks.get(taskId);
      expect(status).toBe("input_required");
      return Object.keys(inputRequests)[0];
    }, PATIENCE);

  const first = await nextKey();
  await tasks.update(taskId, { [first]: accept({ answer: "again" }) });
  const second = await nextKey();
  await tasks.update(taskId, { [first]: accept({ answer: "stale" }) });
  await tasks.update(taskId, { [second]: accept({ answer: "red" }) });
  expect((await tasks.waitFor(taskId, { pollIntervalMs: 20 })).result.content).toEqual([{ type: "text", text: "red" }]);
});

test("a requestState outlives a restart, and is good for one answer by its own caller", async () => {
  const [key, other] = [fakeKey(), fakeKey()];
  const keyed = await gateway({ agents, callers: { me: { key, allow: ["*"] }, other: { key: other, allow: ["*"] } } });
  const call = (key, more) =>
    modernWire(`${keyed.url}/mcp`, { key, capabilities: { elicitation: {} } }).request("tools/call", {
      ...say("ask"),
      ...more,
    });
  const { requestState } = (await call(key)).result;
  const inputResponses = { answer: accept({ answer: "red" }) };
  await keyed.restart();

  await vi.waitFor(
    async () => expect((await call(key, { requestState })).result.resultType).toBe("input_required"),
    PATIENCE,
  );
  expect((await call(other, { requestState, inputResponses })).error.code).toBe(-32602);
  expect((await call(key, { requestState: `${requestState}x`, inputResponses })).error.code).toBe(-32602);
  expect((await call(key, { requestState, inputResponses: { answer: { action: "shrug" } } })).error.code).toBe(-32602);
  const answered = await call(key, { requestState, inputResponses });
  expect(answered.result.content[0].text).toBe("red");
  expect((await call(key, { requestState, inputResponses })).error.message).toContain("has been used");

  const status = { name: "waybill__task_status", arguments: { taskId: taskIdOf(answered.result) } };
  expect((await call(other, status)).result._meta["waybill/error"].code).toBe("TASK_NOT_FOUND");
});

test("a legacy client's error in place of an answer ends its call", async () => {
  const { post } = await legacyWire(url, { version: "2025-06-18", capabilities: { elicitation: {} } });
  const messages = messagesOf(await post({ id: 1, method: "tools/call", params: say("ask") }));
  const { id, params } = (await messages.next()).value;
  expect(params).not.toHaveProperty("mode");
  expect((await post({ id, error: { code: -32603, message: "no window" } })).status).toBe(202);
  expect((await messages.next()).value).toMatchObject({ id: 1, result: { isError: true } });
});
