/** A request to OpenAI's Chat Completions API, in the form that its many imitators also take. */

import { shortHash } from "../../protocol/encoding.ts";
import { isObject, type JsonObject, pick } from "../../protocol/json.ts";
import { isNumber } from "../../protocol/json-text/number.ts";
import { jsonIn } from "../../protocol/json-text/parse.ts";
import type { ChatMessage, ChatRequest } from "../../src/agents/models/provider.ts";
import type { Endpoint } from "../../src/config/sections/model-endpoint.ts";
import type { Failure } from "./failures.ts";
import { looseSchema } from "./loose-schema.ts";
import { flatParameters } from "./parameters.ts";

/** What Gemini's documentation gives for a call that it has not made itself. */
const UNSIGNED = { extra_content: { google: { thought_signature: "skip_thought_signature_validator" } } };

/** llama.cpp refuses some schemas. On others it drops the grammar unsaid, and then fails to parse the model's text. */
const NO_GRAMMAR = /schema conversion failed|failed to parse (grammar|input)/i;

/** Where servers disagree. We start with what most take, and learn the rest from a refusal. */
export interface Dialect {
  /** Ollama reads only the first, and OpenAI's reasoning models refuse it. */
  limitField: "max_tokens" | "max_completion_tokens";
  takesStreamOptions: boolean;
  /** Some need `reasoning_content` on every reply, even one that had none, and some refuse it on any. */
  reasoningContent: "as-written" | "always" | "never";
  /** Whether a call needs a thought signature even if another model made it. */
  needsSignatures: boolean;
  /** Some of OpenAI's models take tools here only with their reasoning turned off. */
  reasonsWithTools: boolean;
  /** A server that compiles schemas to a grammar takes only a part of JSON Schema. */
  schemas: "as-written" | "loose";
  /** These two hold for one request: its limit is more than the model can write, or its schema is refused. */
  takesLimit: boolean;
  takesSchema: boolean;
}

export function firstDialect({ params = {} }: Endpoint): Dialect {
  const limitField = "max_completion_tokens" in params ? "max_completion_tokens" : "max_tokens";
  const reasoning = { reasoningContent: "as-written", needsSignatures: false, reasonsWithTools: true } as const;
  return {
    limitField,
    ...reasoning,
    schemas: "as-written",
    takesStreamOptions: true,
    takesLimit: true,
    takesSchema: true,
  };
}

/** The URL is hashed, since it may hold a key. */
export function authorOf({ url, name }: Endpoint): string {
  return `${shortHash(url)}/${name}`;
}

/** Returns the change of dialect that a server's failure calls for, or undefined. */
export function correctionFor(
  { status, errorText }: Failure,
  sent: JsonObject,
  dialect: Dialect,
): Partial<Dialect> | undefined {
  // This may come under any status, and within a stream.
  if ((sent.tools || sent.response_format) && NO_GRAMMAR.test(errorText)) {
    return dialect.schemas === "loose" && sent.response_format ? { takesSchema: false } : { schemas: "loose" };
  }
  if (status !== 400 && status !== 422) return undefined;
  const limit = sent.max_tokens ?? sent.max_completion_tokens;
  if (limit && /max_(completion_)?tokens.{0,40}too large|maximum context length/.test(errorText))
    return { takesLimit: false };
  if (sent.max_tokens && errorText.includes("max_completion_tokens")) return { limitField: "max_completion_tokens" };
  if (sent.stream_options && errorText.includes("stream_options")) return { takesStreamOptions: false };
  if (sent.response_format && /response_format|json_schema/.test(errorText)) return { takesSchema: false };
  if (sent.tools && !sent.reasoning_effort && errorText.includes("reasoning_effort"))
    return { reasonsWithTools: false };
  if (errorText.includes("reasoning_content")) {
    return { reasoningContent: /missing|passed back|required/i.test(errorText) ? "always" : "never" };
  }
  if (/thought.signature/i.test(errorText)) return { needsSignatures: true };
  return undefined;
}

export function chatBody(request: ChatRequest, endpoint: Endpoint, dialect: Dialect): JsonObject {
  const { name, params = {} } = endpoint;
  const { messages, tools = [], output, maxTokens } = request;
  const { max_tokens, max_completion_tokens, ...more } = params;
  const own = max_completion_tokens ?? max_tokens;
  const limit = Math.max(1, Math.floor(Math.min(maxTokens ?? Infinity, isNumber(own) ? Number(own) : Infinity)));
  const hasTools = tools.length > 0;
  const wireSchema = (schema: JsonObject) => (dialect.schemas === "loose" ? looseSchema(schema) : schema);
  const body = {
    model: name,
    messages: messages.map((message) => wireMessage(message, authorOf(endpoint), dialect)),
    stream: true,
    stream_options: dialect.takesStreamOptions && (more.stream ?? true) ? { include_usage: true } : null,
    [dialect.limitField]: dialect.takesLimit && limit < Infinity ? limit : null,
    // Local servers turn a schema into a grammar, which leaves the model no way to call a tool.
    response_format:
      output && dialect.takesSchema && !hasTools
        ? { type: "json_schema", json_schema: { name: "output", schema: wireSchema(output) } }
        : null,
    reasoning_effort: hasTools && !dialect.reasonsWithTools ? "none" : null,
    ...more,
    // A model that had to call a tool in every step could never answer.
    ...(forcesCall(more.tool_choice) && messages.some(({ role }) => role === "tool") && { tool_choice: null }),
    // OpenAI refuses an empty list, and these two without a list.
    ...(hasTools
      ? {
          tools: tools.map((tool) => ({
            type: "function",
            function: { ...tool, parameters: wireSchema(flatParameters(tool.parameters)) },
          })),
        }
      : { tool_choice: null, parallel_tool_calls: null }),
  };
  return pick(body, (key) => Reflect.get(body, key) !== null) ?? {};
}

/** Mistral's word for `required` is `any`. */
function forcesCall(choice: unknown): boolean {
  return choice === "required" || choice === "any" || (isObject(choice) && choice.type === "function");
}

function wireMessage(message: ChatMessage, author: string, dialect: Dialect): JsonObject {
  const { role, text } = message;
  if (message.role === "tool") return { role, tool_call_id: message.call, content: text };
  if (message.role === "user" && message.images?.length) {
    const images = message.images.map((url) => ({ type: "image_url", image_url: { url } }));
    return { role, content: [...(text ? [{ type: "text", text }] : []), ...images] };
  }
  if (message.role !== "assistant") return { role, content: text };
  const own = message.reasoning?.author === author ? message.reasoning : undefined;
  const { reasoning_content: thought, ...fields } = own?.fields ?? {};
  const thoughts = { "as-written": thought, always: thought || " ", never: undefined };
  const reply = { role, content: text, reasoning_content: thoughts[dialect.reasoningContent], ...fields };
  if (!message.calls?.length) return reply;
  const calls = message.calls.map(({ id, name, arguments: written }, index) => ({
    ...(dialect.needsSignatures && index === 0 && UNSIGNED),
    ...own?.calls[index],
    id,
    type: "function",
    // A model's mistake must not make the whole conversation unacceptable: servers parse past calls too.
    function: {
      name: name.replace(/[^\w-]/g, "_").slice(0, 64) || "_",
      arguments: isObject(jsonIn(written)) ? written : "{}",
    },
  }));
  return { ...reply, content: text || null, tool_calls: calls };
}
