import * as z from "zod";
import { a2aAgent } from "./a2a-agent.js";
import { puppetAgent } from "./a2a-callers.js";
import { mcpServer } from "./mcp-server.js";

export const PATIENT = { timeout: 15_000, interval: 10 };
export const LATER = { configuration: { returnImmediately: true } };

export const textsOf = (parts) => parts.flatMap(({ text }) => text ?? []);
export const stateOf = (task) => task.status.state.replace("TASK_STATE_", "");
export const refsOf = (message) => message.metadata["waybill/context"].refs;

/** A streaming agent that chatters, and then answers with what `say(message, turn)` gives. */
export function sayer(say) {
  return a2aAgent({
    streaming: true,
    async execute(turn) {
      turn.status("WORKING", "chatter");
      const said = typeof say === "function" ? await say(turn.message, turn) : say;
      if (said === undefined) return;
      turn.artifact(said);
      turn.status("COMPLETED");
    },
  });
}

export const failer = () => sayer((_, turn) => turn.status("FAILED", "it broke"));

export const asker = () =>
  sayer(({ parts }, turn) =>
    turn.isAnswer ? `painted ${parts[0].text}` : turn.status("INPUT_REQUIRED", "Which colour?"),
  );

/** An agent that the test plays. `finish(text)` completes its next turn. */
export async function puppet() {
  const agent = await puppetAgent();
  return { ...agent, finish: async (text) => finish(await agent.next(), text) };
}

export function finish(turn, text, state = "COMPLETED") {
  if (text) turn.artifact(text);
  turn.status(state);
  turn.end();
}

/** Tools with strict schemas. */
export function library() {
  const structured = (data) => ({ content: [{ type: "text", text: JSON.stringify(data) }], structuredContent: data });
  return mcpServer({
    register(server) {
      const tool = (name, shape, run) =>
        server.registerTool(name, { inputSchema: z.strictObject(shape) }, (args) => structured(run(args)));
      tool("find", { query: z.string() }, ({ query }) => ({ query, hits: ["a", "b", "c"], took: 3 }));
      tool("top", { hits: z.array(z.string()), limit: z.int().optional() }, ({ hits, limit = 1 }) => ({
        best: hits.slice(0, limit),
      }));
      tool("count", { text: z.string() }, ({ text }) => ({ words: text.split(" ").length }));
    },
  });
}

/** The settings of some A2A agents, by name. */
export const settingsOf = (agents) =>
  Object.fromEntries(Object.entries(agents).map(([name, { url }]) => [name, { a2a: url }]));

/** Starts agents at once, by name. */
export async function started(agents) {
  return Object.fromEntries(await Promise.all(Object.entries(agents).map(async ([name, one]) => [name, await one])));
}

/** The events of an SSE response, as JSON. */
export async function* eventsOf(response) {
  let unread = "";
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    const frames = (unread + text).split("\n\n");
    unread = frames.pop();
    for (const frame of frames) if (!frame.startsWith(":")) yield JSON.parse(/^data: (.*)/m.exec(frame)[1]);
  }
}
