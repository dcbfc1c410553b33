/** The small requests with which `waybill check` tries a model. */
import type { Endpoint } from "../../config/sections/model-endpoint.ts";
import type { Models } from "./models.ts";
import type { ChatRequest, ModelReply } from "./provider.ts";

export const GREETING: ChatRequest = { messages: [{ role: "user", text: "Say OK." }], maxTokens: 16 };

const TOOL = { name: "clock", description: "Tells the time.", parameters: { type: "object" } };

/**
 * llama.cpp drops the tools without a word if the model's chat template has no place for them. That shows only in
 * the prompt, which then has as many tokens as it had for `greeted`, the reply to the bare greeting.
 */
export async function ignoresTools(models: Models, endpoint: Endpoint, greeted: ModelReply): Promise<boolean> {
  // The probe has none of the agent's tools, so a choice among those would be refused.
  const params = { ...endpoint.params, tool_choice: null };
  const { usage } = await models.chat([{ ...endpoint, params }], { ...GREETING, tools: [TOOL] });
  return usage.input === greeted.usage.input;
}
