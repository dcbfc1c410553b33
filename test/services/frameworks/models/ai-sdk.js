import { createOpenAICompatible } from "@ai-sdk/openai-compatible";

const provider = createOpenAICompatible({
  name: "stand-in",
  baseURL: process.env.MODEL_URL,
  apiKey: process.env.MODEL_KEY,
});
export const model = provider("stand-in");
