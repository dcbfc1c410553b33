import { once } from "node:events";
import { describe, expect, test, vi } from "vitest";
import { a2aAgent, DIALECTS } from "../support/a2a-agent.js";
import { a2aClient, mcpClient, rpc, textOf } from "../support/clients.js";
import { gateway, platform } from "../support/gateway.js";
import { fakeKey } from "../support/secrets.js";

const AT_ONCE = { configuration: { returnImmediately: true } };
const RIDER = "urn:waybill:mcp";

const until = (check) => vi.waitFor(check, { timeout: 10_000, interval: 20 });
const wordsOf = ({ status }) => status.message?.parts[0].text;
const callsTo = ({ requests }) => requests.filter(({ url }) => !url.includes(".well-known"));

/** Holds an agent at a point of its script until the test opens it. */
function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

async function behindGateway(options, settings) {
  const agent = await a2aAgent(options);
  const front = await gateway({ agents: { a: { a2a: agent.url, ...settings } } });
  const client = await a2aClient(front.url);
  return {
    agent,
    front,
    client,
    cancel: (id) => rpc(`${front.url}/a2a`, "CancelTask", { id }, { "a2a-version": "1.0" }),
    /** The task, once its status message has these words. */
    saying: (id, words) =>
      until(async () => {
        const task = await client.get(id);
        expect(wordsOf(task)).toBe(words);
        return task;
      }),
  };
}

/** A dialect is the same code on both platforms. What Workers does in its own way is to read a stream, and to poll. */
const KINDS = platform.isWorker
  ? [
      { dialect: "jsonrpc", streaming: true },
      { dialect: "rest", streaming: false },
    ]
  : DIALECTS.flatMap((dialect) => [true, false].map((streaming) => ({ dialect, streaming })));

describe.each(KINDS)("an agent that speaks $dialect, streaming: $streaming", (kind) => {
  test("gets and gives every kind of part", async () => {
    const parts = [{ text: "hi" }, { data: [1] }, { raw: "AAEC", mediaType: "a/b" }, { url: "https://files.example/" }];
    const { client, agent } = await behindGateway({ ...kind, path: "/inner/x" });
    expect((await client.send(parts)).artifacts[0].parts).toEqual(parts);
    expect(agent.messages[0].parts).toEqual(parts);
    expect(callsTo(agent).length).toBeLessThanOrEqual(kind.streaming ? 1 : 2);
  });

  test("costs one request when it answers with a message", async () => {
    const { client, agent } = await behindGateway({ ...kind, execute: (turn) => turn.reply("hello") });
    expect((await client.send("hi")).parts).toEqual([{ text: "hello" }]);
    expect(callsTo(agent)).toHaveLength(1);
  });

  test("shows progress as it happens, and is found again after a restart", async () => {
    const { open, opened } = gate();
    const { client, agent, front, saying } = await behindGateway({
      ...kind,
      async execute(turn) {
        turn.artifact("one ");
        turn.status("WORKING", "halfway");
        await opened;
        turn.artifact("two ", { append: true });
        turn.artifact("three", { append: true, lastChunk: true });
        turn.status("COMPLETED", "done");
      },
    });
    const { id } = await client.send("go", AT_ONCE);
    expect(textOf(await saying(id, "halfway"))).toBe("one ");
    await front.restart();
    if (kind.streaming) await until(() => expect(JSON.stringify(agent.requests)).toMatch(/subscribe/i));
    open();
    expect(textOf(await saying(id, "done"))).toBe("one two three");
    expect([agent.messages.length, agent.canceled]).toEqual([1, []]);
  });

  test("gets the answers to its questions, and its old question is not taken for a new one", async () => {
    const { open, opened } = gate();
    const { client, agent } = await behindGateway({
      ...kind,
      async execute(turn) {
        const colour = turn.message.parts[0].text;
        if (colour !== "blue") return turn.status("INPUT_REQUIRED", "which colour?");
        turn.artifact(colour);
        await opened;
        turn.status("COMPLETED");
      },
    });
    const { id } = await client.send("paint");
    expect(wordsOf(await client.send("loud", { taskId: id }))).toBe("which colour?");
    const answered = client.send("blue", { taskId: id });
    await until(async () => expect(textOf(await client.get(id))).toBe("blue"));
    open();
    expect((await answered).status.state).toBe("TASK_STATE_COMPLETED");
    const [, second, third] = agent.messages;
    expect(agent.messages[0]).toMatchObject({ taskId: third.taskId, contextId: third.contextId });
    expect(new Set([agent.messages[0].messageId, second.messageId, third.messageId]).size).toBe(3);
  });

  test("may end a task by answering an answer with a bare message", async () => {
    const execute = (turn) => (turn.isAnswer ? turn.reply("thanks") : turn.status("INPUT_REQUIRED", "name?"));
    const { client } = await behindGateway({ ...kind, execute });
    const task = await client.send("Ada", { taskId: (await client.send("hi")).id });
    expect([task.status.state, wordsOf(task)]).toEqual(["TASK_STATE_COMPLETED", "thanks"]);
  });

  test("goes on unprompted once it has its credentials", async () => {
    const { open, opened } = gate();
    const { client, saying } = await behindGateway({
      ...kind,
      async execute(turn) {
        turn.status("AUTH_REQUIRED", "sign in");
        await opened;
        turn.status("COMPLETED", "welcome");
      },
    });
    const { id, status } = await client.send("hi");
    expect(status.state).toBe("TASK_STATE_AUTH_REQUIRED");
    open();
    await saying(id, "welcome");
  });

  test.each(["at work", "yet to name its task", "taking an answer"])("is stopped while %s", async (moment) => {
    const { open, opened } = gate();
    const { client, agent, cancel, saying } = await behindGateway({
      ...kind,
      async execute(turn) {
        if (moment === "taking an answer" && !turn.isAnswer) return turn.status("INPUT_REQUIRED", "sure?");
        if (moment === "yet to name its task") await opened;
        if (!turn.isAnswer) turn.status("WORKING", "busy");
        await once(turn.signal, "abort");
      },
    });
    const taskId = moment === "taking an answer" ? (await client.send("go")).id : undefined;
    const { id } = await client.send("go", { taskId, ...AT_ONCE });
    await until(() => expect(agent.messages).toHaveLength(taskId ? 2 : 1));
    if (moment === "at work") await saying(id, "busy");
    expect((await cancel(id)).result.status.state).toBe("TASK_STATE_CANCELED");
    open();
    await until(() => expect(agent.canceled).toContain(agent.messages[0].taskId));
  });

  test("fails the task clearly when it has lost it", async () => {
    const execute = (turn) => {
      turn.status("WORKING", "busy");
      return once(turn.signal, "abort");
    };
    const { client, agent, saying } = await behindGateway({ ...kind, execute });
    const { id } = await client.send("go", AT_ONCE);
    await saying(id, "busy");
    agent.close();
    await a2aAgent({ ...kind, port: agent.port });
    const task = await saying(id, "a has lost the task, perhaps in a restart. The work may or may not have been done.");
    expect(task.metadata["waybill/error"]).toMatchObject({ code: "AGENT_ERROR", reason: "TASK_NOT_FOUND" });
  });
});

test.each(DIALECTS)("the extended card is read over %s, by a gateway that can log in", async (dialect) => {
  const agent = await a2aAgent({ dialect, extended: { skills: [{ id: "inner", name: "Inner", tags: ["x"] }] } });
  const { url } = await gateway({
    agents: { known: { a2a: agent.url, auth: { bearer: fakeKey() } }, stranger: { a2a: agent.url } },
  });
  const names = (await (await mcpClient(`${url}/mcp`)).listTools()).tools.map(({ name }) => name);
  expect(names.filter((name) => !name.startsWith("waybill__"))).toEqual(["known__inner", "stranger__echo"]);
});

test.each(["jsonrpc", "rest"])("the card's tenant goes with every call over %s", async (dialect) => {
  const { client, agent } = await behindGateway({ dialect, tenant: "acme" });
  expect(textOf(await client.send("hi"))).toBe("hi");
  expect(new Set(callsTo(agent).map(({ url, body }) => body?.params?.tenant ?? url.split("/")[1]))).toEqual(
    new Set(["acme"]),
  );
});

test("an agent that streams is called as a tool, and its pieces are joined", async () => {
  const { front } = await behindGateway({
    streaming: true,
    execute(turn) {
      for (const [index, piece] of ["a", "b", "c"].entries()) turn.artifact(piece, { append: index > 0 });
      turn.status("COMPLETED");
    },
  });
  const result = await (await mcpClient(`${front.url}/mcp`)).callTool({
    name: "a__echo",
    arguments: { message: "go" },
  });
  expect(result.content).toEqual([{ type: "text", text: "abc" }]);
});

test("what only MCP has goes only to an agent with our extension", async () => {
  const uri = "urn:waybill:handoff:v1";
  const metadata = { [RIDER]: { logLevel: "info" }, own: 1 };
  const [stock, aware] = await Promise.all(
    [{}, { capabilities: { extensions: [{ uri, required: true }] } }].map(async (card) => {
      const { client, agent } = await behindGateway({ card });
      await client.send("hi", { metadata, skill: "a__echo" });
      return agent.messages[0].metadata;
    }),
  );
  expect([stock.own, stock["waybill/skill"], stock[RIDER]]).toEqual([1, "echo", undefined]);
  expect(aware).toMatchObject(metadata);
});
