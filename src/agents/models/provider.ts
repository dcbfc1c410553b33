/** The port for models. A provider is outside, so it takes only what the boundary has cleared. */
import type { JsonObject } from "../../../protocol/json.ts";
import type { Cleared } from "../../boundary/boundary.ts";
import type { Limits } from "../../config/schema.ts";
import type { Endpoint } from "../../config/sections/model-endpoint.ts";
import type { Http } from "../../io/http.ts";
import type { SpanContext } from "../../io/trace-context.ts";

/** One model. It makes one attempt, and fails with `MODEL_UNAVAILABLE` if another may help, else `MODEL_REFUSED`. */
export interface Provider {
  chat(request: Cleared<ChatRequest>, attempt: Attempt): Promise<ModelReply>;
  /** One vector for each text, in their order. */
  embed(texts: Cleared<string[]>, signal: AbortSignal): Promise<number[][]>;
}

export interface Attempt {
  signal: AbortSignal;
  /** Takes the reply's text as it comes. */
  onText(text: string): void;
  /** The span of ours that it is made under. */
  trace?: SpanContext;
}

export interface ProviderSetup {
  endpoint: Endpoint;
  limits(): Limits;
  http: Http;
}

export interface ChatRequest {
  messages: ChatMessage[];
  tools?: { name: string; description?: string; parameters: JsonObject }[];
  /** A JSON Schema for the reply's text. */
  output?: JsonObject;
  /** The most that the reply may take. */
  maxTokens?: number;
}

export type ChatMessage =
  | { role: "system"; text: string }
  /** `images` are `data:` or `https:` URLs. */
  | { role: "user"; text: string; images?: string[] }
  | { role: "assistant"; text: string; calls?: ToolCall[] }
  | { role: "tool"; call: string; text: string };

export interface ToolCall {
  id: string;
  name: string;
  /** As the model wrote them, which may be no JSON. */
  arguments: string;
}

export interface ModelReply {
  /** Never its reasoning. */
  text: string;
  calls: ToolCall[];
  /** With `refusal`, the text is the model's reason. */
  ending: "stop" | "length" | "refusal";
  /** In tokens; estimated where the provider gives none. */
  usage: { input: number; output: number };
}
