import { Gemini } from "@google/adk";

/** Its client takes the stand-in's address from `GOOGLE_GEMINI_BASE_URL`. */
export const model = new Gemini({ model: "gemini-stand-in", apiKey: process.env.MODEL_KEY });
