/** A model behind OpenAI's API, which llama.cpp, Ollama, vLLM and most hosts speak too. */
import * as z from "zod";
import { WaybillError } from "../../protocol/errors.ts";
import { check, type JsonObject, lenient, numeric } from "../../protocol/json.ts";
import { toJson } from "../../protocol/json-text/number.ts";
import { Link } from "../../src/agents/link.ts";
import type { Attempt, ChatRequest, ModelReply, Provider, ProviderSetup } from "../../src/agents/models/provider.ts";
import type { HttpResponse } from "../../src/io/http.ts";
import { asModelFailure, type Failure, failureIn, readFailure } from "./failures.ts";
import { CHARACTERS_PER_TOKEN, ReplyBuilder } from "./reply.ts";
import { authorOf, chatBody, correctionFor, firstDialect } from "./request.ts";

/** Enough for each field of a dialect. */
const MAX_CORRECTIONS = 8;
const TOKENS_PER_IMAGE = 1000;

const embeddings = z.object({
  data: z.array(z.object({ index: lenient(z.int()), embedding: z.array(numeric(z.number())).min(1) })),
});

export function openAiProvider({ endpoint, limits, http, memory }: ProviderSetup): Provider {
  const { name, url, key, auth = key ? { bearer: key } : undefined, headers, params } = endpoint;
  const link = () => new Link({ name, url, config: { auth, headers }, limits: limits(), http, memory });
  let learned = firstDialect(endpoint);

  function post(operation: string, body: JsonObject, signal: AbortSignal): Promise<HttpResponse> {
    const target = new URL(url);
    target.pathname = target.pathname.replace(/\/?$/, `/${operation}`);
    const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" };
    return link().request({ url: target, method: "POST", headers, body: toJson(body), signal });
  }

  async function chat(request: ChatRequest, { signal, onText }: Attempt): Promise<ModelReply> {
    const dialect = { ...learned, takesLimit: true, takesSchema: true };
    let hasShown = false;
    const show = (text: string) => {
      hasShown ||= text !== "";
      onText(text);
    };
    for (let corrections = 0; ; corrections++) {
      const body = chatBody(request, endpoint, dialect);
      const response = await post("chat/completions", body, signal);
      const outcome =
        response.status === 200 ? await readReply(response, request, show) : await readFailure(response, name);
      if (!("error" in outcome)) return outcome;
      const correction = correctionFor(outcome, body, dialect);
      const isNew = Object.entries(correction ?? {}).some(([key, value]) => Reflect.get(dialect, key) !== value);
      if (isNew) learned = Object.assign(dialect, correction);
      // Text that was shown is taken back only between attempts.
      if (!isNew || hasShown || corrections === MAX_CORRECTIONS) throw outcome.error;
    }
  }

  async function readReply(
    response: HttpResponse,
    request: ChatRequest,
    onText: Attempt["onText"],
  ): Promise<ModelReply | Failure> {
    const builder = new ReplyBuilder(name, limits().replyBytes);
    for await (const chunk of chunksOf(response, link())) {
      const failure = failureIn(chunk, name);
      if (failure) return failure;
      onText(builder.add(chunk));
    }
    const { reply, rest } = builder.end(estimateTokens(request), authorOf(endpoint));
    onText(rest);
    return reply;
  }

  return {
    async chat(request, attempt) {
      try {
        return await chat(request, attempt);
      } catch (error) {
        throw asModelFailure(error);
      }
    },

    async embed(input, signal) {
      try {
        const response = await post("embeddings", { ...params, model: name, input }, signal);
        if (response.status !== 200) throw (await readFailure(response, name)).error;
        const body = await link().json(response);
        const failure = failureIn(body, name);
        if (failure) throw failure.error;
        const { data } = check(embeddings, body, "MODEL_REFUSED", `embeddings of ${name}`);
        const vectors = data.toSorted((a, b) => (a.index ?? 0) - (b.index ?? 0)).map(({ embedding }) => embedding);
        if (vectors.length === input.length && vectors.every(({ length }) => length === vectors[0]?.length))
          return vectors;
        throw new WaybillError("MODEL_REFUSED", `${name} did not give one vector of one size for each text.`);
      } catch (error) {
        throw asModelFailure(error);
      }
    },
  };
}

/** A server may ignore `stream`, and answer with the whole completion. */
async function* chunksOf(response: HttpResponse, link: Link): AsyncGenerator<unknown> {
  if (/json/i.test(response.header("content-type") ?? "")) return yield await link.json(response);
  for await (const { data } of link.events(response)) {
    if (data.trim() === "[DONE]") return;
    if (data.trim()) yield await link.parse(data);
  }
}

function estimateTokens(request: ChatRequest): number {
  const images = request.messages.flatMap((message) => (message.role === "user" && message.images) || []);
  const characters = images.reduce((left, { length }) => left - length, toJson(request).length);
  return Math.ceil(characters / CHARACTERS_PER_TOKEN) + images.length * TOKENS_PER_IMAGE;
}
