import { beforeAll, describe, expect, test, vi } from "vitest";
import { parse } from "yaml";
import { SNIPPETS } from "../../services/frameworks/programs.js";
import { forecast, gatewayTo, key, MODEL_KEY, tap } from "../../services/frameworks/weather.js";
import { a2aClient, mcpClient, textOf } from "../../support/clients.js";
import { closedPort } from "../../support/http.js";
import { modelStandIn } from "../../support/model-server.js";
import { installAll, program } from "./programs.js";

beforeAll(installAll);

describe.each(["adk", "pydantic_ai", "crewai", "langchain"])("an agent that %s serves", (framework) => {
  async function served(script) {
    const model = await modelStandIn(script, { key: MODEL_KEY });
    const { port } = await closedPort();
    const server = await program(framework, "serves", { model, env: { PORT: port } });
    const isUp = () => expect(fetch(`http://127.0.0.1:${port}/`)).resolves.toBeDefined();
    await Promise.race([vi.waitFor(isUp, { timeout: 120_000, interval: 200 }), server.output()]);
    const agent = await tap(port);
    const settings = SNIPPETS[`${framework}.yaml`]?.replace("${PORT}", agent.port);
    const waybill = await gatewayTo(parse(settings ?? "{}").agents?.weather ?? { a2a: agent.url });
    const a2a = await a2aClient(`${waybill.url}/agents/weather`, { key });
    async function callTool(message, era) {
      const client = await mcpClient(`${waybill.url}/mcp`, { key, era });
      return client.callTool({ name: "weather__forecast", arguments: { message } });
    }
    return { model, agent, waybill, a2a, callTool };
  }

  test("answers an A2A client and MCP clients of both eras, once each", async () => {
    const { model, agent, waybill, a2a, callTool } = await served(() => forecast);

    const task = await a2a.send("Oslo", { skill: "forecast" });
    expect([task.status.state, textOf(task)]).toEqual(["TASK_STATE_COMPLETED", forecast]);
    expect((await callTool("Bergen", "modern")).content).toMatchObject([{ type: "text", text: forecast }]);
    expect((await callTool("Tromsø", "legacy")).content).toMatchObject([{ type: "text", text: forecast }]);

    const cities = ["Oslo", "Bergen", "Tromsø"];
    const claims = await waybill.claims(agent.messages.map(({ metadata }) => metadata));
    expect(claims).toMatchObject(cities.map((text) => ({ sub: "app", to: "weather", payload: { parts: [{ text }] } })));
    expect(model.chats.map(({ messages }) => JSON.stringify(messages.at(-1)))).toEqual(
      cities.map((city) => expect.stringContaining(city)),
    );
  });

  // CrewAI's agent starts anew with each task.
  test.skipIf(framework === "crewai")("remembers a conversation, and gives only its latest answer", async () => {
    const { model, a2a } = await served([forecast, "Sun on Monday."]);

    const { contextId } = await a2a.send("Oslo");
    expect(textOf(await a2a.send("And on Monday?", { contextId }))).toBe("Sun on Monday.");
    expect(JSON.stringify(model.chats[1].messages)).toContain(forecast);
  });

  test("fails its caller's task when its model fails", async () => {
    const { model, a2a, callTool } = await served(() => ({ status: 400, message: "The model is retired." }));

    const task = await a2a.send("Oslo");
    expect(task.status.state).toBe("TASK_STATE_FAILED");
    expect(await callTool("Oslo")).toMatchObject({ isError: true });
    expect(model.refused).toEqual([]);
  });
});
