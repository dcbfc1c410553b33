import { setTimeout } from "node:timers/promises";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { expect, test, vi } from "vitest";
import { nodePlatform } from "../../adapters/node/index.ts";
import { createGateway } from "../../src/index.ts";
import { later } from "../support/cleanup.js";
import { a2aClient, mcpClient, textOf } from "../support/clients.js";
import { listen } from "../support/http.js";

async function mounted(agents, options) {
  const gateway = createGateway({ platform: nodePlatform({ env: {} }), store: "sqlite::memory:", agents, ...options });
  later(gateway.close);
  const app = new Hono().route("/gateway", gateway.app).get("/own", (c) => c.text("the host's own"));
  const { url } = await listen(getRequestListener(app.fetch));
  return { url, base: `${url}/gateway` };
}

test("a function is an agent at both doors of an app that mounts the gateway", async () => {
  const { url, base } = await mounted({ shout: ({ text }) => text.toUpperCase() });
  expect(textOf(await (await a2aClient(base)).send("quiet"))).toBe("QUIET");
  const { content } = await (await mcpClient(`${base}/mcp`)).callTool({
    name: "shout__ask",
    arguments: { message: "hush" },
  });
  expect(content).toEqual([{ type: "text", text: "HUSH" }]);
  expect(await (await fetch(`${url}/own`, { headers: { origin: "https://other.example" } })).text()).toBe(
    "the host's own",
  );
});

test("a function may take a schema, ask a question, or fail", async () => {
  const inputSchema = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
  const { base } = await mounted({
    double: { run: ({ data }) => ({ doubled: data.n * 2 }), inputSchema },
    curious: ({ isAnswer, text }) =>
      isAnswer ? `${text} it is` : { state: "TASK_STATE_INPUT_REQUIRED", parts: [{ text: "Which?" }] },
    broken() {
      throw new Error("out of order");
    },
  });
  const doubled = await (await mcpClient(`${base}/mcp`)).callTool({ name: "double__run", arguments: { n: 4 } });
  expect(doubled.structuredContent).toEqual({ doubled: 8 });
  const client = await a2aClient(base);
  const asked = await client.send("paint it", { skill: "curious__ask" });
  expect(textOf(await client.send("red", { taskId: asked.id }))).toBe("red it is");
  const { status } = await client.send("go", { skill: "broken__ask" });
  expect(status).toMatchObject({ state: "TASK_STATE_FAILED", message: { parts: [{ text: "out of order" }] } });
});

test("a call waits for its result under a callWait that is longer than a timer holds", async () => {
  const { base } = await mounted({ slow: () => setTimeout(50, "done") }, { limits: { callWait: "30d" } });
  const client = await mcpClient(`${base}/mcp`);
  const { content } = await client.callTool({ name: "slow__ask", arguments: { message: "go" } });
  expect(content).toEqual([{ type: "text", text: "done" }]);
});

test("a platform without createProvider serves all but models, and says what those lack", async () => {
  const { createProvider: _, ...platform } = nodePlatform({ env: {} });
  const agents = { echo: ({ text }) => text, writer: { model: { url: "http://127.0.0.1:9/v1", name: "small" } } };
  const client = await a2aClient((await mounted(agents, { platform })).base);
  expect(textOf(await client.send("here", { skill: "echo__ask" }))).toBe("here");
  const { status } = await client.send("write", { skill: "writer__ask" });
  expect(status.state).toBe("TASK_STATE_FAILED");
  expect(status.message.parts[0].text).toContain("The model small needs a platform with createProvider");
});

test("wrong options throw at once", () => {
  expect(() => createGateway({ agents: { a: () => "" } })).toThrow(/nodePlatform/);
  expect(() => createGateway({ platform: nodePlatform(), agent: {} })).toThrow(/Did you mean agents\?/);
});

test("an agent that a platform makes may be an instance of a class", async () => {
  class Echo {
    #state = "TASK_STATE_COMPLETED";
    async describe() {
      return { skills: [] };
    }
    async *send({ parts }) {
      yield { artifacts: [{ artifact: { artifactId: "echo", parts } }], status: { state: this.#state } };
    }
  }
  const platform = { ...nodePlatform({ env: {} }), createAgent: () => new Echo() };
  const { base } = await mounted({ echo: { a2a: "http://127.0.0.1:1" } }, { platform });
  expect(textOf(await (await a2aClient(base)).send("again"))).toBe("again");
});

test("close reports a part that fails to close, and closes the platform all the same", async () => {
  const node = nodePlatform({ env: {} });
  const close = vi.fn(node.close);
  const createAlarm = () => ({ wakeAt() {}, close: () => expect.unreachable("The alarm is stuck.") });
  const gateway = createGateway({
    platform: { ...node, createAlarm, close },
    store: "sqlite::memory:",
    agents: { a: () => "" },
  });
  await gateway.ready;
  await expect(gateway.close()).rejects.toThrow("The alarm is stuck.");
  expect(close).toHaveBeenCalledOnce();
});

test("a limit that a reload sets counts the tasks that are at work already", async () => {
  const run = ({ signal }) => new Promise((resolve) => signal.addEventListener("abort", resolve));
  const settings = { store: "sqlite::memory:", agents: { slow: { run } } };
  const gateway = createGateway({ platform: nodePlatform({ env: {} }), ...settings });
  later(gateway.close);
  const client = await a2aClient((await listen(getRequestListener(gateway.app.fetch))).url);
  const send = () => client.send("go", { configuration: { returnImmediately: true } });
  await send();
  await gateway.reload({ ...settings, agents: { slow: { run, concurrency: 1 } } });
  await expect(send()).rejects.toThrow("agents.slow.concurrency is 1");
});
