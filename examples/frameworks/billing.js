// An agent on Google's ADK, served over A2A. It knows nothing of Waybill.
import { once } from "node:events";
import { BaseLlm, LlmAgent, LogLevel, setLogLevel, toA2a } from "@google/adk";
import express from "express";

setLogLevel(LogLevel.ERROR);

/** Each request that the agent's model has read. */
export const read = [];

/** A script in place of a model. Give the agent `model: "gemini-2.5-flash"` for a real one. */
class ScriptedModel extends BaseLlm {
  async *generateContentAsync({ contents }) {
    const [{ text }] = contents.at(-1).parts;
    read.push(text);
    yield { content: { role: "model", parts: [{ text: `Order ${/order (\d+)/.exec(text)[1]} is refunded.` }] } };
  }
}

/** Starts the agent on a free port, and gives its URL. */
export async function startBilling() {
  const app = express().use(express.json());
  const server = app.listen(0, "127.0.0.1").unref();
  await once(server, "listening");
  const { address: host, port } = server.address();
  const model = new ScriptedModel({ model: "scripted" });
  const agent = new LlmAgent({ name: "refund", description: "Refunds an order.", model });
  await toA2a(agent, { app, host, port, allowUnauthenticated: true });
  return `http://${host}:${port}`;
}
