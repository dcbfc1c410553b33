// One member of the pools, as a process: `member.js KIND PORT JOURNAL`. It keeps its tasks in memory, as the SDKs do.
// The kind `worker` serves the inboxes of the gateway at PORT.
import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { answerTo, digest } from "./plan.js";

const [kind, port, journal] = process.argv.slice(2);
const HANDLE = "waybill/handle";
const held = new Map();

process.on("message", ({ release }) => held.get(release)?.());
process.on("disconnect", () => process.exit());

async function work(text, handle, step = 1) {
  const { job, ms, holds } = JSON.parse(text);
  const execution = randomUUID();
  appendFileSync(journal, `${JSON.stringify({ job, step, execution, member: kind, handle: digest(handle ?? "") })}\n`);
  // Waiting for the run to strike puts the kill in mid-task, however slow the machine is.
  if (holds) {
    await new Promise((resolve) => {
      held.set(execution, resolve);
      process.send({ job, execution });
    });
  }
  if (ms > 0) await sleep(ms);
  return answerTo(job, execution);
}

async function a2aAgent() {
  const { AgentCard, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } = await import("@a2a-js/sdk");
  const { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } = await import("@a2a-js/sdk/server");
  const { agentCardHandler, jsonRpcHandler, UserBuilder } = await import("@a2a-js/sdk/server/express");
  const { default: express } = await import("express");
  const card = AgentCard.fromJSON({
    name: kind,
    description: "Does jobs.",
    version: "1.0.0",
    supportedInterfaces: [{ url: `http://127.0.0.1:${port}`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
    capabilities: { streaming: kind === "streaming" },
    skills: [{ id: "work", name: "Work", description: "Does a job.", tags: ["chaos"] }],
  });
  const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), {
    async execute({ taskId, contextId, task, userMessage: { parts, metadata } }, bus) {
      const request = parts[0].content.value;
      const isAsking = !task && JSON.parse(request).asks;
      const state = isAsking ? "TASK_STATE_INPUT_REQUIRED" : "TASK_STATE_WORKING";
      bus.publish(AgentEvent.task(Task.fromJSON({ id: taskId, contextId, status: { state } })));
      if (isAsking) return bus.finished();
      // A pipeline's second step also gets the result of its first.
      const text = await work(request, metadata?.[HANDLE], parts.length > 1 ? 2 : 1);
      const artifact = { artifactId: "result", parts: [{ text }] };
      const status = { state: "TASK_STATE_COMPLETED" };
      bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON({ taskId, contextId, artifact })));
      bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status })));
      bus.finished();
    },
    async cancelTask() {},
  });
  return express()
    .use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }))
    .use(jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
}

async function mcpServer() {
  const { getRequestListener } = await import("@hono/node-server");
  const { createMcpHandler, McpServer } = await import("@modelcontextprotocol/server");
  const z = await import("zod");
  const tool = { description: "Does a job.", inputSchema: z.object({ text: z.string() }) };
  const handler = createMcpHandler(() => {
    const server = new McpServer({ name: kind, version: "1.0.0" });
    server.registerTool("work", tool, async ({ text }, { mcpReq }) => ({
      content: [{ type: "text", text: await work(text, mcpReq._meta?.[HANDLE]) }],
    }));
    return server;
  });
  return getRequestListener((request) => handler.fetch(request));
}

async function worker() {
  const inbox = await import("../../dist/protocol/inbox/index.js");
  const options = { url: `http://127.0.0.1:${port}`, concurrency: 4, onError() {} };
  for (const agent of ["inbox-once", "inbox-again"]) {
    void inbox.work({ ...options, agent }, ({ text, handle }) => work(text, handle));
  }
}

const announce = () => console.log("member is ready");
if (kind === "worker") await worker().then(announce);
else createServer(await (kind === "mcp" ? mcpServer() : a2aAgent())).listen(Number(port), "127.0.0.1", announce);
