import { expect, test } from "vitest";
import { mcpClient, textOf } from "./clients.js";
import { gateway } from "./gateway.js";
import { COLOUR_FORM, SIGN_IN } from "./talking-tools.js";
import { codeOf, eventually, stateOf, toolCaller } from "./tool-tasks.js";

/** What holds for the talking tools over every transport. `serve()` gives the settings of an agent that has them. */
export function conversationTests(era, serve) {
  async function setUp(settings) {
    const waybill = await gateway({ agents: { tools: { ...(await serve()), ...settings } } });
    const caller = toolCaller(waybill);
    const sees = (event) => eventually(async () => expect(textOf(await caller.call("seen"))).toContain(event));
    return { waybill, caller, sees };
  }

  test("a form is asked in words, asked again after a wrong answer, and answered or declined", async () => {
    const { caller } = await setUp();
    const asked = await caller.call("paint");
    expect(stateOf(asked)).toBe("input_required");
    expect(asked.status.message.parts).toEqual([{ text: "Which colour?" }, { data: COLOUR_FORM }]);

    const again = await caller.answer(asked, "green");
    expect(stateOf(again)).toBe("input_required");
    expect(again.status.message.parts[0].text).toMatch(/doesn't fit the form.*Which colour\?/s);
    const accepted = await caller.answer(asked, "blue");
    expect(JSON.parse(textOf(accepted))).toEqual({ action: "accept", content: { colour: "blue" } });

    const declined = await caller.answer(await caller.call("paint"), [{ data: { action: "decline" } }]);
    expect(JSON.parse(textOf(declined))).toEqual({ action: "decline" });
  });

  test("a URL to visit makes the task auth-required until the caller answers", async () => {
    const { caller } = await setUp();
    const asked = await caller.call("sign-in");
    expect(asked.status.message.parts).toEqual([{ text: "Sign in." }, { url: SIGN_IN }]);
    await caller.call("count", { to: 3, every: 50 });
    expect(stateOf(await caller.get(asked))).toBe("auth_required");
    expect(JSON.parse(textOf(await caller.answer(asked, "done")))).toEqual({ action: "accept" });
  });

  test("progress reaches an MCP caller in order", async () => {
    const { waybill } = await setUp();
    const client = await mcpClient(`${waybill.url}/agents/tools/mcp`);
    const heard = [];
    await client.callTool({ name: "count", arguments: { to: 3, every: 30 } }, { onprogress: (p) => heard.push(p) });
    expect(heard).toMatchObject([1, 2, 3].map((progress) => ({ progress, total: 3, message: `at ${progress}` })));
  });

  test("a cancel stops the server's work", async () => {
    const { caller, sees } = await setUp();
    const task = await caller.start("hang");
    await sees("hang began");
    await caller.cancel(task);
    await sees("hang stopped");
    if (era === "modern") return;
    await caller.cancel(await caller.call("paint"));
    await sees("paint stopped");
  });

  test("sampling takes both relay and a caller that has it", async () => {
    const sampler = { "urn:waybill:mcp": { capabilities: { sampling: {} } } };
    const closed = await setUp();
    expect(stateOf(await closed.caller.call("sample", {}, sampler))).toBe("failed");

    const { caller } = await setUp({ relay: ["sampling"] });
    expect(stateOf(await caller.call("sample"))).toBe("failed");
    const asked = await caller.call("sample", {}, sampler);
    const [[key, request]] = Object.entries(asked.status.message.metadata["urn:waybill:mcp"].inputRequests);
    expect(request.method).toBe("sampling/createMessage");
    const reply = { role: "assistant", content: { type: "text", text: "Hello" }, model: "m" };
    const done = await caller.answer(asked, "", { "urn:waybill:mcp": { inputResponses: { [key]: reply } } });
    expect(JSON.parse(textOf(done))).toEqual(reply);
  });

  test(`a question ${era === "modern" ? "outlasts" : "fails with a code after"} a restart`, async () => {
    const { waybill, caller } = await setUp();
    const asked = await caller.call("paint");
    await waybill.restart();
    const answered = await caller.answer(asked, "red");
    if (era === "modern") expect(textOf(answered)).toContain("red");
    else expect([stateOf(answered), codeOf(answered)]).toEqual(["failed", "OUTCOME_UNKNOWN"]);
  });
}
