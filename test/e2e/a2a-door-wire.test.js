import { expect, test } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { puppetAgent } from "../support/a2a-callers.js";
import { message, rpc, textOf } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { postJson } from "../support/http.js";

const { url } = await gateway({ agents: { a: { a2a: (await a2aAgent()).url } } });
const legacyMessage = () => ({
  kind: "message",
  messageId: crypto.randomUUID(),
  role: "user",
  parts: [{ kind: "text", text: "hi" }],
});

test("without a version, the method's name tells which is meant", async () => {
  expect(textOf((await rpc(`${url}/a2a`, "SendMessage", { message: message("hi") })).result.task)).toBe("hi");
  expect((await rpc(`${url}/a2a`, "message/send", { message: legacyMessage() })).result).toMatchObject({
    kind: "task",
    status: { state: "completed" },
    artifacts: [{ parts: [{ kind: "text", text: "hi" }] }],
  });
  expect((await rpc(`${url}/a2a`, "tasks/get", { id: "x" }, { "a2a-version": "1.0.1" })).error.code).toBe(-32601);
  expect((await rpc(`${url}/a2a?A2A-Version=2.0`, "GetTask", { id: "x" })).error.code).toBe(-32009);
});

test("a 0.3 stream marks its last event as final, and no other", async () => {
  const request = { jsonrpc: "2.0", id: 7, method: "message/stream", params: { message: legacyMessage() } };
  const response = await postJson(`${url}/a2a`, request);
  expect(response.headers.get("content-type")).toBe("text/event-stream");
  const events = [...(await response.text()).matchAll(/^data: (.*)\n\n/gm)].map(([, data]) => JSON.parse(data));
  expect(events[0]).toMatchObject({ id: 7, result: { kind: "task" } });
  expect(events.filter(({ result }) => result.final)).toEqual([events.at(-1)]);
});

test("ProtoJSON's other spellings are read, and what is inside data stays as it is", async () => {
  const data = { snake_case: null };
  const response = await postJson(`${url}/a2a/message:send`, {
    message: { message_id: crypto.randomUUID(), context_id: "", task_id: null, role: 1, parts: [{ data, text: null }] },
    configuration: { history_length: "0", return_immediately: null },
  });
  const { task } = await response.json();
  expect([task.artifacts[0].parts, task.history]).toEqual([[{ data }], undefined]);
  const { tasks } = (await rpc(`${url}/a2a`, "ListTasks", { status: 3, context_id: task.contextId })).result;
  expect(tasks.map(({ id }) => id)).toEqual([task.id]);
});

test.each([
  ["GET", "/tasks/x", 404, "NOT_FOUND", "TASK_NOT_FOUND"],
  ["GET", "/acme/tasks/x:subscribe", 404, "NOT_FOUND", "TASK_NOT_FOUND"],
  ["GET", "/tasks?pageSize=many", 400, "INVALID_ARGUMENT", "INVALID_PARAMS"],
  ["GET", "/tasks/%ff", 400, "INVALID_ARGUMENT", "INVALID_REQUEST"],
  ["GET", "/tasks?A2A-Version=0.3", 400, "FAILED_PRECONDITION", "VERSION_NOT_SUPPORTED"],
  ["GET", "/extendedAgentCard", 400, "FAILED_PRECONDITION", "UNSUPPORTED_OPERATION"],
  ["GET", "/message:send", 405, "UNIMPLEMENTED", "METHOD_NOT_ALLOWED"],
  ["POST", "/message:stream", 415, "INVALID_ARGUMENT", "CONTENT_TYPE_NOT_SUPPORTED"],
  ["GET", "/nothing", 404, "NOT_FOUND", "NOT_FOUND"],
])("REST refuses %s %s with a google.rpc.Status (§11.6)", async (method, path, code, status, reason) => {
  const response = await fetch(`${url}/agents/a/a2a${path}`, { method, headers: { accept: "application/a2a+json" } });
  expect([response.status, response.headers.get("content-type")]).toEqual([code, "application/a2a+json"]);
  expect((await response.json()).error).toMatchObject({ code, status, details: [{ reason }] });
});

test.each(["a2a-extensions", "x-a2a-extensions"])("%s echoes our extension alone", async (name) => {
  const echoed = async (asked) =>
    (await postJson(`${url}/a2a/message:send`, { message: message("hi") }, { [name]: asked })).headers.get(name);
  expect(await echoed("urn:other, urn:waybill:handoff:v1")).toBe("urn:waybill:handoff:v1");
  expect(await echoed("urn:other")).toBeNull();
});

test("a silent stream is kept alive by comments until its last event", async () => {
  const agent = await puppetAgent();
  const quiet = await gateway({ agents: { a: { a2a: agent.url } }, limits: { keepAlive: "20ms" } });
  const response = await postJson(`${quiet.url}/a2a/message:stream`, { message: message("go") });
  const turn = await agent.next();
  const chunks = response.body.pipeThrough(new TextDecoderStream());
  let text = "";
  for await (const chunk of chunks.values({ preventCancel: true })) {
    text += chunk;
    if (text.match(/^: /gm)?.length >= 3) break;
  }
  turn.status("COMPLETED");
  for await (const chunk of chunks) text += chunk;
  expect(text).toMatch(/(^: .*){3}TASK_STATE_COMPLETED/ms);
});
