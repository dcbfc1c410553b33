import { expect, test } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { a2aClient } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { mcpServer } from "../support/mcp-server.js";

const agent = async (description) => ({ a2a: (await a2aAgent({ card: { description, skills: [] } })).url });

test("a follow-up that fits no card stays with its context's agent, and a new subject moves on", async () => {
  const agents = {
    finance: await agent("Handles invoices and refunds."),
    travel: await agent("Books flights and hotels."),
    general: await agent("Talks."),
  };
  const client = await a2aClient((await gateway({ agents, default: "general" })).url);
  const routeOf = async (text, contextId) => (await client.send(text, { contextId })).metadata["waybill/route"];
  expect(await routeOf("flights to Rome", "trip")).toMatchObject({ agent: "travel", by: "match" });
  expect(await routeOf("yes, the second one", "trip")).toEqual({ agent: "travel", by: "context" });
  expect(await routeOf("yes, the second one", "other")).toEqual({ agent: "general", by: "default" });
  expect(await routeOf("refunds", "trip")).toMatchObject({ agent: "finance", by: "match" });
});

test("text that shares no word with any tool runs none", async () => {
  const server = await mcpServer();
  const client = await a2aClient((await gateway({ agents: { tools: { mcp: server.url } } })).url);
  for (const text of ["hello", "what is the entertainment like"])
    await expect(client.send(text)).rejects.toThrow(/Say which skill/);
  expect(server.calls()).toEqual([]);
});
