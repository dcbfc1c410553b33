// An agent on the OpenAI Agents SDK. To it, the gateway is an MCP server.
import { Agent, MCPServerStreamableHttp, run, setTracingDisabled } from "@openai/agents";
import { assistantMessage, functionCall, modelResponder, ScriptedModel } from "@openai/agents/testing";

setTracingDisabled(true);

/** A script in place of a model: it passes on the whole request, then the answer. Leave `model` out for a real one. */
const scriptedModel = () =>
  new ScriptedModel([
    modelResponder(({ request }) => [
      functionCall("billing__refund", { message: request.input[0].content }, { callId: "1" }),
    ]),
    modelResponder(({ request }) => [assistantMessage(`Billing says: ${request.input.at(-1).output[0].text}`)]),
  ]);

/** Gives the desk's answer, and the id of the task that the gateway made for its call. */
export async function askDesk(gatewayUrl, request) {
  let taskId;
  const waybill = new MCPServerStreamableHttp({
    url: `${gatewayUrl}/mcp`,
    customDataExtractor: ({ resultMeta }) => {
      taskId = resultMeta["waybill/task"].id;
    },
  });
  await waybill.connect();
  try {
    const instructions = "Help the customer. Hand refunds to billing.";
    const desk = new Agent({ name: "desk", instructions, model: scriptedModel(), mcpServers: [waybill] });
    const { finalOutput } = await run(desk, request);
    return { answer: finalOutput, taskId };
  } finally {
    await waybill.close();
  }
}
