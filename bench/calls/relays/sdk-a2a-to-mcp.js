// `sdk-a2a-to-mcp.js PORT BACKEND`: an MCP tool as an A2A agent, from the two official SDKs. Tasks stay in memory.
import { AgentCard, Task } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express from "express";
import { listen } from "../plain-http.js";
import { connectTo } from "./sdk-mcp-client.js";

const [port, backend] = process.argv.slice(2);
const { client, tools } = await connectTo(backend);

const card = AgentCard.fromJSON({
  name: "Bridge",
  description: "An MCP server as an agent.",
  version: "1.0.0",
  supportedInterfaces: [{ url: `http://127.0.0.1:${port}/a2a`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  capabilities: {},
  skills: tools.map(({ name, description }) => ({ id: name, name, description, tags: ["tool"] })),
});

const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), {
  async execute({ taskId, contextId, userMessage }, bus) {
    const message = userMessage.parts[0].content.value;
    const { content } = await client.callTool({ name: tools[0].name, arguments: { message } });
    const artifacts = [{ artifactId: "result", parts: content.map(({ text }) => ({ text })) }];
    const status = { state: "TASK_STATE_COMPLETED" };
    bus.publish(AgentEvent.task(Task.fromJSON({ id: taskId, contextId, status, artifacts })));
    bus.finished();
  },
  async cancelTask() {},
});

listen(port, express().use("/a2a", jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication })));
