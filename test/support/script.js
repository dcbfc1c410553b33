// One script for every kind of agent: each skill does what its name says. A request's text is the URL of a gate,
// at which the test holds the agent back and hears from it, even when the agent is another process.
import { acceptedContent, inputRequired } from "@modelcontextprotocol/server";
import * as z from "zod";

export const SCENES = ["result", "failure", "progress", "question", "cancel"];

const FORM = {
  message: "Which colour?",
  requestedSchema: { type: "object", properties: { colour: { type: "string" } }, required: ["colour"] },
};
const say = (text) => ({ content: [{ type: "text", text }] });
const tell = async (gate, news) => (await fetch(`${gate}/${news}`)).text();

async function workUntilCanceled(gate, signal) {
  const canceled = new Promise((resolve) => signal.addEventListener("abort", resolve));
  await tell(gate, "started");
  await canceled;
  await tell(gate, "stopped");
}

/** The script as the `execute` of an A2A agent. */
export async function scriptedTurn(turn) {
  const [{ text }] = turn.message.parts;
  const scene = turn.isAnswer ? "answer" : turn.message.metadata["waybill/skill"];
  if (scene === "failure") return turn.status("FAILED", "it broke");
  if (scene === "question") return turn.status("INPUT_REQUIRED", FORM.message);
  if (scene === "cancel") {
    turn.status("WORKING");
    return workUntilCanceled(text, turn.signal);
  }
  if (scene === "progress") {
    turn.status("WORKING", "halfway");
    await tell(text, "wait");
  }
  turn.artifact(scene === "answer" ? `painted ${text}` : "done");
  turn.status("COMPLETED");
}

/** The script as the tools of an MCP server, on the SDK version that speaks the era. */
export function registerScript(server, era) {
  const tool = (name, run) =>
    server.registerTool(name, { inputSchema: z.object({ message: z.string() }) }, ({ message }, context) =>
      run(message, context.mcpReq ?? context),
    );
  tool("result", () => say("done"));
  tool("failure", () => ({ ...say("it broke"), isError: true }));
  tool("progress", async (gate, request) => {
    const params = { progressToken: request._meta.progressToken, progress: 1, total: 2, message: "halfway" };
    await (request.notify ?? request.sendNotification)({ method: "notifications/progress", params });
    await tell(gate, "wait");
    return say("done");
  });
  tool("question", async (_, { inputResponses, requestId }) => {
    const answer =
      era === "modern"
        ? acceptedContent(inputResponses, "form")
        : (await server.server.elicitInput(FORM, { relatedRequestId: requestId })).content;
    return answer
      ? say(`painted ${answer.colour}`)
      : inputRequired({ inputRequests: { form: inputRequired.elicit(FORM) } });
  });
  tool("cancel", async (gate, { signal }) => {
    await workUntilCanceled(gate, signal);
    return say("too late");
  });
  return server;
}
