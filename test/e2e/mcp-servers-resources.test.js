import {
  ResourceUpdatedNotificationSchema,
  SubscribeRequestSchema,
  UnsubscribeRequestSchema,
} from "@modelcontextprotocol/sdk/types.js";
import { expect, test } from "vitest";
import { ERAS, mcpClient } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { mcpStandIn } from "../support/http.js";
import { mcpServer } from "../support/mcp-server.js";
import { callersNamed, eventually } from "../support/tool-tasks.js";

const URI = "notes://today";

function registerNotes(server) {
  server.registerResource("today", URI, {}, () => ({ contents: [{ uri: URI, text: "buy milk" }] }));
  server.registerPrompt("greet", {}, () => ({ messages: [{ role: "user", content: { type: "text", text: "Hi" } }] }));
}

/** Two callers who are subscribed to the note, and what each has `heard`. */
async function subscribers(server) {
  const callers = callersNamed("ann", "bob");
  const waybill = await gateway({ agents: { tools: { mcp: server.url } }, callers });
  const subscribe = async ({ key }) => {
    const client = await mcpClient(`${waybill.url}/agents/tools/mcp`, { era: "legacy", key });
    const heard = [];
    client.setNotificationHandler(ResourceUpdatedNotificationSchema, ({ params }) => heard.push(params));
    await client.subscribeResource({ uri: URI });
    return { client, heard };
  };
  return { ann: await subscribe(callers.ann), bob: await subscribe(callers.bob) };
}

test.each(ERAS)(
  "a %s server's resources and prompts are read, and unknown ones are the caller's fault",
  async (era) => {
    const server = await mcpServer({ era, register: registerNotes });
    const waybill = await gateway({ agents: { tools: { mcp: server.url } } });
    const client = await mcpClient(`${waybill.url}/agents/tools/mcp`);
    expect((await client.readResource({ uri: URI })).contents[0].text).toBe("buy milk");
    expect((await client.getPrompt({ name: "greet" })).messages).toHaveLength(1);
    await expect(client.readResource({ uri: "notes://never" })).rejects.toMatchObject({ code: -32602 });
    await expect(client.getPrompt({ name: "never" })).rejects.toMatchObject({ code: -32602 });
  },
);

test("a legacy session's updates reach its own caller, and its subscriptions outlast it", async () => {
  const subscribed = [];
  const register = (notes) => {
    registerNotes(notes);
    notes.server.registerCapabilities({ resources: { subscribe: true } });
    notes.server.setRequestHandler(SubscribeRequestSchema, () => subscribed.push(notes.server) && {});
    notes.server.setRequestHandler(UnsubscribeRequestSchema, () => ({}));
  };
  const server = await mcpServer({ era: "legacy", register });
  const { ann, bob } = await subscribers(server);

  // In a cluster, a session subscribes anew when its stream opens. So sessions are counted, and not requests.
  const sessions = () => [...new Set(subscribed)];
  await subscribed[0].close();
  await eventually(() => expect(sessions()).toHaveLength(3));
  await eventually(async () => {
    await sessions()[2].sendResourceUpdated({ uri: URI });
    expect(ann.heard).toContainEqual({ uri: URI });
  });
  expect(bob.heard).toEqual([]);
});

test("a modern server's stream is opened again, and lasts until its last subscriber leaves", async () => {
  const streams = new Set();
  const capabilities = { resources: { subscribe: true } };
  const server = await mcpStandIn({
    "server/discover": () => ({ supportedVersions: ["2026-07-28"], capabilities }),
    "resources/list": () => ({ resources: [{ uri: URI, name: "today" }] }),
    "subscriptions/listen": ({ notifications }, response, id) => {
      const _meta = { "io.modelcontextprotocol/subscriptionId": id };
      const notify = (method, params) =>
        response.write(`data: ${JSON.stringify({ jsonrpc: "2.0", method, params: { ...params, _meta } })}\n\n`);
      const stream = { response, notify, uris: notifications.resourceSubscriptions };
      streams.add(stream);
      response.on("close", () => streams.delete(stream)).writeHead(200, { "content-type": "text/event-stream" });
      notify("notifications/subscriptions/acknowledged", { notifications });
    },
  });
  const { ann, bob } = await subscribers(server);
  await ann.client.unsubscribeResource({ uri: URI });
  for (const { response } of streams) response.destroy();
  await eventually(() => {
    for (const { notify, uris } of streams) notify("notifications/resources/updated", { uri: uris[0] });
    expect(bob.heard).toContainEqual({ uri: URI });
  });
  expect(ann.heard).toEqual([]);
  await bob.client.unsubscribeResource({ uri: URI });
  await eventually(() => expect(streams.size).toBe(0));
});

test("a tool that a server adds is listed without a restart", async () => {
  const sessions = [];
  const register = (server) => sessions.push(server) && server.registerTool("old", {}, () => ({ content: [] }));
  const server = await mcpServer({ era: "legacy", register });
  const waybill = await gateway({ agents: { tools: { mcp: server.url } } });
  const client = await mcpClient(`${waybill.url}/agents/tools/mcp`, { era: "legacy" });
  sessions.at(-1).registerTool("new", {}, () => ({ content: [] }));
  await eventually(async () => expect((await client.listTools()).tools.map(({ name }) => name)).toContain("new"));
});
