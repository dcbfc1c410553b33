import { OpenAIChatCompletionsModel } from "@openai/agents";
import OpenAI from "openai";

const client = new OpenAI({ baseURL: process.env.MODEL_URL, apiKey: process.env.MODEL_KEY });
export const model = new OpenAIChatCompletionsModel(client, "stand-in");
