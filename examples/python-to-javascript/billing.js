// An agent on the OpenAI Agents SDK, served over A2A. It asks before it refunds, and signs all that it says.
import { Agent, run, setTracingDisabled, tool } from "@openai/agents";
import { assistantMessage, functionCall, modelResponder, ScriptedModel } from "@openai/agents/testing";
import { signReceipt, verifyHandle } from "waybill-gateway/handle";
import * as z from "zod";
import { stockAgent } from "../support/stock-agent.js";

setTracingDisabled(true);

/** Each order that was refunded, with the claims of the handle that asked for it. */
export const refunds = [];

const refund = tool({
  name: "refund",
  description: "Refunds an order.",
  parameters: z.object({ order: z.string() }),
  needsApproval: true,
  execute({ order }, { context: claims }) {
    refunds.push({ order, claims });
    return `Order ${order} is refunded.`;
  },
});

/** A script in place of a model: it calls the tool, and repeats its result. Leave `model` out for a real one. */
const scriptedModel = () =>
  new ScriptedModel([
    modelResponder(({ request }) => [
      functionCall("refund", { order: /\d+/.exec(request.input[0].content)[0] }, { callId: "1" }),
    ]),
    modelResponder(({ request }) => [assistantMessage(request.input.at(-1).output.text)]),
  ]);

/** The runs that wait for an answer, by task. */
const paused = new Map();

function takeTurn(taskId, claims) {
  const [{ text }] = claims.payload.parts;
  if (!paused.has(taskId))
    return run(new Agent({ name: "billing", model: scriptedModel(), tools: [refund] }), text, { context: claims });
  const { lastAgent, state, interruptions } = paused.get(taskId);
  paused.delete(taskId);
  if (text === "yes") state.approve(interruptions[0]);
  else state.reject(interruptions[0]);
  return run(lastAgent, state);
}

/** Starts the agent on a free port, and gives its URL. `key` is the private JWK that signs its receipts. */
export async function startBilling({ gatewayUrl, key }) {
  const handleOf = (message) => message.metadata?.["waybill/handle"];
  const url = await stockAgent(
    {
      name: "Billing",
      description: "Looks after payments.",
      skills: [{ id: "refund", name: "Refund", description: "Refunds an order." }],
      async metadataOf({ id, status, artifacts }, message) {
        const reply = { task: id, state: status.state, parts: status.message?.parts, artifacts };
        return { "waybill/receipt": await signReceipt({ handle: handleOf(message), key, ...reply }) };
      },
    },
    async ({ message, taskId }) => {
      const jwks = `${gatewayUrl}/.well-known/jwks.json`;
      const claims = await verifyHandle(handleOf(message), { jwks, issuer: gatewayUrl, audience: url });
      const result = await takeTurn(taskId, claims);
      const [call] = result.interruptions;
      if (!call) return [{ text: result.finalOutput }];
      paused.set(taskId, result);
      return { question: [{ text: `Refund order ${JSON.parse(call.arguments).order} in full?` }] };
    },
  );
  return url;
}
