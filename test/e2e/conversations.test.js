// Every door × every kind of agent × every way that a task can go, with official SDKs on both ends.
import { CancelTaskRequest, SendMessageRequest, StreamResponse } from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from "@a2a-js/sdk/client";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { describe, expect, test, vi } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { mcpClient, message } from "../support/clients.js";
import { gateway, platform } from "../support/gateway.js";
import { listen } from "../support/http.js";
import { mcpServer, stdioServer } from "../support/mcp-server.js";
import { registerScript, SCENES, scriptedTurn } from "../support/script.js";

const skills = SCENES.map((id) => ({ id, name: id, description: id, tags: ["test"] }));
const a2a = async (options) => ({ a2a: (await a2aAgent({ execute: scriptedTurn, card: { skills }, ...options })).url });
const mcp = async (era) => ({ mcp: (await mcpServer({ era, register: (server) => registerScript(server, era) })).url });

const agents = {
  "a2a-jsonrpc": await a2a({ streaming: true }),
  "a2a-rest": await a2a({ streaming: true, dialect: "rest" }),
  "a2a-legacy": await a2a({ streaming: true, dialect: "legacy" }),
  "a2a-polled": await a2a({ streaming: false }),
  "mcp-modern": await mcp("modern"),
  "mcp-legacy": await mcp("legacy"),
  ...(platform.runsCommands && {
    "stdio-modern": stdioServer("modern", "script"),
    "stdio-legacy": stdioServer("legacy", "script"),
  }),
  pool: { pool: ["a2a-jsonrpc", "a2a-polled"] },
};
const { url } = await gateway({ agents });

/** A door runs a scene as `({ agent, scene, gate, onProgress, onQuestion, canceled }) => ({ ok, text })`. */
const a2aDoor = (protocolBinding, protocolVersion) => async (run) => {
  const card = await (await fetch(`${url}/.well-known/agent-card.json`, { headers: { "a2a-version": "1.0" } })).json();
  const options = { legacyCompat: { enabled: true } };
  const factory = new ClientFactory({
    transports: [new JsonRpcTransportFactory(options), new RestTransportFactory(options)],
  });
  const chosen = card.supportedInterfaces.filter(
    (entry) => entry.protocolBinding === protocolBinding && entry.protocolVersion === protocolVersion,
  );
  const client = await factory.createFromAgentCard({ ...card, supportedInterfaces: chosen });

  async function turn(text, fields) {
    let [id, output] = [undefined, ""];
    for await (const event of client.sendMessageStream(
      SendMessageRequest.fromJSON({ message: message(text, fields) }),
    )) {
      const { task, statusUpdate, artifactUpdate } = StreamResponse.toJSON(event);
      if (task) run.canceled.then(() => client.cancelTask(CancelTaskRequest.fromJSON({ id: task.id })));
      id ??= task?.id;
      output += artifactUpdate?.artifact.parts[0].text ?? "";
      const { state, message: said } = statusUpdate?.status ?? {};
      const words = said?.parts[0].text;
      if (state === "TASK_STATE_WORKING" && words) run.onProgress(words);
      if (state === "TASK_STATE_INPUT_REQUIRED") return turn(run.onQuestion(words), { taskId: id });
      if (state && state !== "TASK_STATE_WORKING")
        return { ok: state === "TASK_STATE_COMPLETED", text: words ?? output };
    }
  }
  return turn(run.gate, { skill: `${run.agent}__${run.scene}` });
};

const mcpDoor = (era) => async (run) => {
  const client = await mcpClient(`${url}/mcp`, { era, capabilities: { elicitation: {} } });
  client.setRequestHandler(era === "modern" ? "elicitation/create" : ElicitRequestSchema, ({ params }) => {
    const [field] = Object.keys(params.requestedSchema.properties);
    return { action: "accept", content: { [field]: run.onQuestion(params.message) } };
  });
  const abort = new AbortController();
  run.canceled.then(() => abort.abort());
  const call = { name: `${run.agent}__${run.scene}`, arguments: { message: run.gate } };
  const options = {
    signal: abort.signal,
    onprogress: (progress) => progress.message && run.onProgress(progress.message),
  };
  const calling = era === "modern" ? client.callTool(call, options) : client.callTool(call, undefined, options);
  const result = await calling.catch((error) => (abort.signal.aborted ? { isError: true } : Promise.reject(error)));
  return { ok: !result.isError, text: result.content?.[0].text };
};

const DOORS = {
  "A2A JSON-RPC": a2aDoor("JSONRPC", "1.0"),
  "A2A REST": a2aDoor("HTTP+JSON", "1.0"),
  "A2A 0.3": a2aDoor("JSONRPC", "0.3"),
  "MCP modern": mcpDoor("modern"),
  "MCP legacy": mcpDoor("legacy"),
};

/** Where an agent says how far it is. It is let past `wait` only once the caller has seen its progress. */
async function openGate() {
  const heard = [];
  const signals = {};
  const signal = (name) => new Promise((resolve) => (signals[name] = resolve));
  const [started, progressed] = [signal("/started"), signal("progress")];
  const server = await listen(async ({ url: news }, response) => {
    heard.push(news);
    signals[news]?.();
    if (news === "/wait") await progressed;
    response.end();
  });
  return {
    gate: server.url,
    heard,
    canceled: started,
    onProgress: (words) => words === "halfway" && signals.progress(),
  };
}

describe.each(Object.keys(DOORS))("%s", (door) => {
  describe.each(Object.keys(agents))("to %s", (agent) => {
    const play = async (scene, more) => {
      const gate = await openGate();
      return { ...(await DOORS[door]({ agent, scene, ...gate, ...more })), heard: gate.heard };
    };

    test("a result arrives", async () => {
      expect(await play("result")).toMatchObject({ ok: true, text: "done" });
    });

    test("a failure keeps its reason", async () => {
      expect(await play("failure")).toMatchObject({ ok: false, text: "it broke" });
    });

    test("progress arrives while the agent works", async () => {
      expect(await play("progress")).toEqual({ ok: true, text: "done", heard: ["/wait"] });
    });

    test("a question is asked once, and its answer reaches the task", async () => {
      const onQuestion = vi.fn(() => "red");
      expect(await play("question", { onQuestion })).toMatchObject({ ok: true, text: "painted red" });
      expect(onQuestion.mock.calls).toEqual([[expect.stringContaining("Which colour?")]]);
    });

    test("a cancel stops the agent's work", async () => {
      const { ok, heard } = await play("cancel");
      expect(ok).toBe(false);
      await vi.waitFor(() => expect(heard).toEqual(["/started", "/stopped"]), 10_000);
    });
  });
});
