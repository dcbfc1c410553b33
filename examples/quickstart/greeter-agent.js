// An A2A agent on the official SDK. It knows nothing of Waybill.
import { once } from "node:events";
import { AgentCard, Task } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express from "express";

const executor = {
  async execute({ taskId, contextId, userMessage }, bus) {
    const name = userMessage.parts.find(({ content }) => content.$case === "text")?.content.value ?? "stranger";
    const artifacts = [{ artifactId: "greeting", parts: [{ text: `Hello, ${name}!` }] }];
    const status = { state: "TASK_STATE_COMPLETED" };
    bus.publish(AgentEvent.task(Task.fromJSON({ id: taskId, contextId, status, artifacts })));
    bus.finished();
  },
  async cancelTask() {},
};

/** Starts the agent on a free port, and gives its URL. */
export async function startGreeter() {
  const app = express();
  const server = app.listen(0, "127.0.0.1").unref();
  await once(server, "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  const card = AgentCard.fromJSON({
    name: "Greeter",
    description: "Greets people by name.",
    version: "1.0.0",
    supportedInterfaces: [{ url, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
    capabilities: {},
    skills: [{ id: "greet", name: "Greet", description: "Greets the person whose name it is sent.", tags: ["demo"] }],
  });
  const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
  app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }));
  app.use(jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
  return url;
}
