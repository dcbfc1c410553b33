import { expect, test } from "vitest";
import { a2aClient, mcpClient, textOf } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { mcpServer } from "../support/mcp-server.js";

const server = await mcpServer();
const namesAt = async (address) => (await (await mcpClient(address)).listTools()).tools.map(({ name }) => name);

test("include, exclude and rename shape lists, cards and calls alike", async () => {
  const tools = { mcp: server.url, include: ["e*", "add"], exclude: ["*ment"], rename: { echo: "repeat" } };
  const { url, get } = await gateway({ agents: { tools } });
  expect(await namesAt(`${url}/mcp`)).toEqual(["tools__repeat", "tools__add"]);
  expect((await get("/agents/tools/.well-known/agent-card.json")).skills.map(({ id }) => id)).toEqual([
    "repeat",
    "add",
  ]);
  expect(textOf(await (await a2aClient(url)).send("again", { skill: "tools__repeat" }))).toBe("again");
  const client = await mcpClient(`${url}/agents/tools/mcp`);
  for (const name of ["echo", "environment", "sample"])
    await expect(client.callTool({ name })).rejects.toMatchObject({ code: -32602 });
});

test("a name that the agent doesn't have, or that is taken twice, is reported", async () => {
  const { url, get } = await gateway({
    agents: { tools: { mcp: server.url, exclude: ["ecko"], rename: { sample: "add" } } },
  });
  expect(await namesAt(`${url}/agents/tools/mcp`)).toEqual(["echo", "add", "fail", "environment"]);
  expect((await get("/agents")).agents[0].warnings).toEqual([
    expect.stringContaining("Did you mean echo?"),
    expect.stringContaining("add is withheld"),
  ]);
});
