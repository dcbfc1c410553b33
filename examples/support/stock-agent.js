// A2A agents on the official SDK. They know nothing of Waybill.
import { once } from "node:events";
import { AgentCard, Message, Task } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express from "express";

/**
 * Starts an agent on a free port, and gives its URL. `reply` turns a message into the parts of its result, or into
 * `{ question }` with the parts of a question. `metadataOf(task, message)` may give the task some metadata.
 */
export async function stockAgent({ name, description, skills, metadataOf }, reply) {
  const app = express();
  const server = app.listen(0, "127.0.0.1").unref();
  await once(server, "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  const card = AgentCard.fromJSON({
    name,
    description,
    version: "1.0.0",
    supportedInterfaces: [{ url, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
    capabilities: {},
    skills,
  });
  const executor = {
    async execute({ taskId, contextId, userMessage }, bus) {
      const message = Message.toJSON(userMessage);
      const { parts } = message;
      const text = parts.flatMap((part) => part.text ?? []).join("\n");
      const said = await reply({ text, parts, message, taskId });
      const question = { messageId: crypto.randomUUID(), role: "ROLE_AGENT", parts: said.question };
      const artifacts = said.question ? [] : [{ artifactId: "result", parts: said }];
      const status = said.question
        ? { state: "TASK_STATE_INPUT_REQUIRED", message: question }
        : { state: "TASK_STATE_COMPLETED" };
      const task = { id: taskId, contextId, status, artifacts };
      bus.publish(AgentEvent.task(Task.fromJSON({ ...task, metadata: await metadataOf?.(task, message) })));
      bus.finished();
    },
    async cancelTask() {},
  };
  const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
  app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }));
  app.use(jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
  return url;
}
