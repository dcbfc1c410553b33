import { EventEmitter, once } from "node:events";
import { beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import * as z from "zod";
import { PYTHON_MCP, PYTHON_PAGE, SNIPPETS } from "../../services/frameworks/programs.js";
import { forecast, gatewayTo, handed, MODEL_KEY, weatherAgent } from "../../services/frameworks/weather.js";
import { a2aAgent } from "../../support/a2a-agent.js";
import { mcpServer } from "../../support/mcp-server.js";
import { modelStandIn } from "../../support/model-server.js";
import { pinsOf } from "./environments.js";
import { installAll, program, REQUIREMENTS } from "./programs.js";

const ADVICE = "Take an umbrella.";

beforeAll(installAll);

const lastResult = ({ messages }) => JSON.stringify(messages.findLast(({ role }) => role === "tool").content);

/** A tool as the model is offered it. Some frameworks put a prefix before its name, and CrewAI also makes `__` one `_`. */
const offered = ({ tools = [] }, name) =>
  tools.map((tool) => tool.function).find((tool) => tool.name.replaceAll("__", "_").endsWith(name.replace("__", "_")));

function callOf(name, args) {
  return (chat) => {
    const tool = offered(chat, name);
    return tool ? { calls: [{ name: tool.name, arguments: args }] } : `No tool ${name}`;
  };
}

/** Does what the notice in the last result says. */
function replyOf(message) {
  return (chat) => {
    const [, name, taskId] = /Which day\?.*?call (\w+) with \W+taskId\W+([\w-]+)/.exec(lastResult(chat)) ?? [];
    return name ? callOf(name, { taskId, message })(chat) : `No notice: ${lastResult(chat)}`;
  };
}

/** Runs a framework's program until its model has given its advice. Gives the model's requests. */
async function converse(framework, waybill, script) {
  const model = await modelStandIn(script, { key: MODEL_KEY });
  expect(await (await program(framework, "calls", { model, env: waybill.env })).output(), framework).toContain(ADVICE);
  expect(model.refused).toEqual([]);
  return model.chats;
}

describe.each(Object.keys(REQUIREMENTS))("%s, as an MCP client,", (framework) => {
  const chatsOf = (waybill, moves) => converse(framework, waybill, [...moves, ADVICE]);

  test("calls an A2A agent, answers its question, and reads its result", async () => {
    const agent = await weatherAgent({ question: "Which day?" });
    const waybill = await gatewayTo({ a2a: agent.url });
    const chats = await chatsOf(waybill, [callOf("weather__forecast", { message: "Oslo" }), replyOf("Monday")]);

    expect(lastResult(chats[2])).toContain(forecast);
    const claims = await waybill.claims(agent.messages.map(({ metadata }) => metadata));
    expect(claims).toMatchObject([
      handed([{ text: "Oslo" }]),
      { task: claims[0].task, payload: { parts: [{ text: "Monday" }] } },
    ]);
  });

  test("calls a tool with nested arguments, and reads its structured result", async () => {
    const place = z.object({ city: z.string(), height: z.number().optional() });
    const tool = {
      description: "Forecasts the weather.",
      inputSchema: z.object({ places: z.array(place), unit: z.enum(["C", "F"]) }),
      outputSchema: z.object({ forecast: z.string() }),
    };
    const result = { content: [{ type: "text", text: forecast }], structuredContent: { forecast } };
    const server = await mcpServer({ register: (mcp) => mcp.registerTool("forecast", tool, () => result) });
    const waybill = await gatewayTo({ mcp: server.url });
    const data = { places: [{ city: "Tromsø", height: 10.5 }], unit: "C" };
    const chats = await chatsOf(waybill, [callOf("weather__forecast", data)]);

    expect(JSON.stringify(offered(chats[0], "weather__forecast").parameters)).toMatch(
      /"height".*"C","F"|"F".*"height"/,
    );
    expect(lastResult(chats[1])).toContain(forecast);
    expect(await waybill.claims(server.calls().map(({ _meta }) => _meta))).toMatchObject([handed([{ data }])]);
  });

  test("tells its model why an agent failed, which was called once", async () => {
    const agent = await a2aAgent({ execute: (turn) => turn.status("FAILED", "The radar is down.") });
    const chats = await chatsOf(await gatewayTo({ a2a: agent.url }), [callOf("weather__echo", { message: "Oslo" })]);

    expect(lastResult(chats[1])).toContain("The radar is down.");
    expect(agent.messages).toHaveLength(1);
  });
});

/** They run side by side, since each waits for most of a minute. */
test("each framework holds a call open until its notice, and then waits for the one task", async () => {
  async function waitFor(framework) {
    const notices = new EventEmitter();
    const agent = await a2aAgent({
      streaming: true,
      async execute(turn) {
        turn.status("WORKING");
        await once(notices, "read");
        turn.artifact(forecast);
        turn.status("COMPLETED");
      },
    });
    const settings = framework === "crewai" ? parse(SNIPPETS["crewai.yaml"]) : {};
    function followNotice(chat) {
      notices.emit("read");
      const [, taskId] = /waybill__task_status with \W+taskId\W+([\w-]+)/.exec(lastResult(chat)) ?? [];
      return taskId ? callOf("waybill__task_status", { taskId })(chat) : `No notice: ${lastResult(chat)}`;
    }
    const script = [callOf("weather__echo", { message: "Oslo" }), followNotice, ADVICE];
    const chats = await converse(framework, await gatewayTo({ a2a: agent.url }, settings), script);
    expect(lastResult(chats[2]), framework).toContain(forecast);
    expect(agent.messages, framework).toHaveLength(1);
  }
  const outcomes = await Promise.allSettled(Object.keys(REQUIREMENTS).map(waitFor));
  expect(outcomes.flatMap(({ reason }) => reason?.message ?? [])).toEqual([]);
});

describe("as an A2A client,", () => {
  test("adk runs an agent behind the gateway", async () => {
    const agent = await weatherAgent();
    const waybill = await gatewayTo({ a2a: agent.url });

    expect(await (await program("adk", "delegates", { env: waybill.env })).output()).toContain(forecast);
    const claims = await waybill.claims(agent.messages.map(({ metadata }) => metadata));
    expect(claims).toMatchObject([{ sub: "app", payload: { parts: [{ text: "Oslo" }] } }]);
  });

  test("crewai delegates to an agent behind the gateway, and answers its question", async () => {
    const agent = await weatherAgent({ question: "Which day?" });
    const waybill = await gatewayTo({ a2a: agent.url });
    const card = `${waybill.url}/agents/weather/.well-known/agent-card.json`;
    const sends = (message) => JSON.stringify({ a2a_ids: [card], message, is_a2a: true });
    const model = await modelStandIn([sends("Oslo"), sends("Monday")], { key: MODEL_KEY });

    expect(await (await program("crewai", "delegates", { model, env: waybill.env })).output()).toContain(forecast);
    expect(JSON.stringify(model.chats[1].messages)).toContain("Which day?");
    const claims = await waybill.claims(agent.messages.map(({ metadata }) => metadata));
    expect(claims).toMatchObject([
      { sub: "app", payload: { parts: [{ text: expect.stringContaining("Oslo") }] } },
      { task: claims[0].task, payload: { parts: [{ text: expect.stringContaining("Monday") }] } },
    ]);
  });
});

test("the page names the versions that are tested", () => {
  const pins = Object.values(REQUIREMENTS).flatMap((file) => Object.entries(pinsOf(file)));
  const tested = [...pins.map(([name, version]) => `${name.split("[")[0]} ${version}`), `mcp ${PYTHON_MCP}`];
  const named = [...PYTHON_PAGE.matchAll(/`(\S+)` (\d+\.\d+\.\d+)/g)].map(([, name, version]) => `${name} ${version}`);
  expect(tested).toEqual(expect.arrayContaining(named));
  expect(named).not.toEqual([]);
});
