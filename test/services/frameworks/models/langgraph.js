import { ChatOpenAI } from "@langchain/openai";

export const model = new ChatOpenAI({
  model: "stand-in",
  apiKey: process.env.MODEL_KEY,
  configuration: { baseURL: process.env.MODEL_URL },
});
