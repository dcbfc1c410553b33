/** A stand-in for a model: a scripted server that follows the published format of OpenAI's API. No model runs. */
import { standIn } from "./http.js";

const NAME = /^[a-zA-Z0-9_-]{1,64}$/;
const ROLES = ["system", "developer", "user", "assistant", "tool"];

/**
 * `script` is a list of steps, one for each chat request, or `(body, index) => step`. A step is a text, a function of
 * the body (which may wait), or:
 *
 * - `{ text, reasoning, refusal, calls: [{ name, arguments, id? }], finish, usage: { input, output } | null }`.
 *   `text` may be a list of its pieces, and `arguments` is JSON or a string.
 * - The same with `ends`: the stream is `"broken"`, `"unfinished"`, has an `"error"` or `"hangs"`, after its content.
 * - The same with `whole: true`, as from a server that ignores `stream`.
 * - `{ status, headers, message, code }`: an HTTP error.
 * - `{ chunks }`: these very events, for a server's own dialect.
 *
 * `embed(text)` gives a vector, or an HTTP error as above. With `key`, a request needs that bearer token.
 * `chats` and `embeddings` hold the bodies that were accepted, and `refused` says why any other was not.
 */
export async function modelStandIn(script = [], { key, embed } = {}) {
  const [chats, embeddings, refused] = [[], [], []];
  const server = await standIn(async ({ method, url, headers, body }, response) => {
    const operation = method === "POST" && url.split("?")[0];
    if (key && headers.authorization !== `Bearer ${key}`)
      return fail(response, { status: 401, message: "Incorrect API key" });
    const faultOf = { "/v1/chat/completions": chatFault, "/v1/embeddings": embed && embeddingsFault }[operation];
    if (!faultOf) return fail(response, { status: 404, message: "Invalid URL" });
    const fault = faultOf(body);
    if (fault) {
      refused.push(fault);
      return fail(response, { status: 400, message: fault });
    }
    if (operation === "/v1/embeddings") {
      embeddings.push(body);
      const vectors = await Promise.all([body.input].flat().map((text) => embed(text)));
      const failure = vectors.find(({ status }) => status);
      if (failure) return fail(response, failure);
      const data = vectors.map((embedding, index) => ({ object: "embedding", index, embedding }));
      return { object: "list", model: body.model, data, usage: { prompt_tokens: 1, total_tokens: 1 } };
    }
    const index = chats.push(body) - 1;
    const next = typeof script === "function" ? script : script[index];
    const given = await (typeof next === "function" ? next(body, index) : next);
    const step =
      typeof given === "string" ? { text: given } : (given ?? { status: 400, message: "The script has ended." });
    if (step.status) return fail(response, step);
    return body.stream && !step.whole ? stream(response, step, body, index) : completion(step, body, index);
  });
  const url = `${server.url}/v1`;
  return { ...server, url, endpoint: { url, name: "stand-in", ...(key && { key }) }, chats, embeddings, refused };
}

function fail(response, { status, headers, message = "Scripted failure.", code = null }) {
  const error = { message, type: status < 500 ? "invalid_request_error" : "server_error", param: null, code };
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify({ error }));
}

function chatFault({ model, messages, tools, stream, stream_options, response_format: format, ...rest }) {
  if (!model) return "you must provide a model parameter";
  if (!messages?.length) return "'messages' is empty";
  if (tools && (tools.length === 0 || tools.length > 128)) return "'tools' must have 1 to 128 items";
  if (!tools && ("tool_choice" in rest || "parallel_tool_calls" in rest)) return "'tool_choice' needs 'tools'";
  for (const { type, function: tool } of tools ?? []) {
    if (type !== "function" || !NAME.test(tool?.name ?? "")) return `'tools[].function.name' must match ${NAME}`;
    if (tool.parameters && (tool.parameters.type !== "object" || !tool.parameters.properties))
      return "invalid schema for a function";
  }
  if (stream_options && !stream) return "'stream_options' is only allowed when 'stream' is enabled";
  if (format?.type === "json_schema" && !NAME.test(format.json_schema?.name ?? "")) return "the schema needs a name";
  const limit = rest.max_tokens ?? rest.max_completion_tokens ?? 1;
  if (!Number.isInteger(limit) || limit < 1) return "'max_tokens' must be a positive integer";
  return conversationFault(messages);
}

function conversationFault(messages) {
  const unanswered = "an assistant message with 'tool_calls' must be followed by a tool message for each";
  let open = new Set();
  for (const { role, content, tool_calls: calls, tool_call_id: id } of messages) {
    if (!ROLES.includes(role)) return "invalid 'role'";
    if (content == null && !calls) return "'content' is missing";
    if (role === "tool") {
      if (!open.delete(id)) return "a message with role 'tool' must answer a preceding message with 'tool_calls'";
      continue;
    }
    if (open.size > 0) return unanswered;
    const isCall = (call) =>
      call.id && NAME.test(call.function?.name ?? "") && typeof call.function.arguments === "string";
    if (calls && (calls.length === 0 || !calls.every(isCall))) return "invalid 'tool_calls'";
    open = new Set(calls?.map((call) => call.id));
  }
  return open.size > 0 ? unanswered : undefined;
}

function embeddingsFault({ model, input }) {
  const texts = [input].flat();
  const isValid =
    model && texts.length > 0 && texts.length <= 2048 && texts.every((text) => text && typeof text === "string");
  return isValid ? undefined : "'input' must be 1 to 2048 texts, none of them empty";
}

function partsOf({ calls = [], finish, usage = { input: 10, output: 5 } }, turn) {
  return {
    calls: calls.map(({ id, name, arguments: given = {} }, index) => ({
      id: id ?? `call_${turn}_${index}`,
      type: "function",
      function: { name, arguments: typeof given === "string" ? given : JSON.stringify(given) },
    })),
    finish: finish ?? (calls.length > 0 ? "tool_calls" : "stop"),
    usage: usage && {
      prompt_tokens: usage.input,
      completion_tokens: usage.output,
      total_tokens: usage.input + usage.output,
    },
  };
}

function completion(step, { model }, turn) {
  const { calls, finish, usage } = partsOf(step, turn);
  const message = {
    role: "assistant",
    content: [step.text].flat().join("") || null,
    refusal: step.refusal ?? null,
    reasoning_content: step.reasoning,
    tool_calls: calls.length > 0 ? calls : undefined,
  };
  const choices = [{ index: 0, message, finish_reason: finish }];
  return { id: `chatcmpl-${turn}`, object: "chat.completion", created: 0, model, choices, usage };
}

const piecesOf = (text = "") => (Array.isArray(text) ? text : (text.match(/.{1,5}/gsu) ?? []));

/** The events of a step's stream, without `[DONE]`. The pieces of its calls take turns. */
export function chunksOf(step, { model, stream_options: options }, turn = 0) {
  const { calls, finish, usage } = partsOf(step, turn);
  const head = { id: `chatcmpl-${turn}`, object: "chat.completion.chunk", created: 0, model };
  const chunk = (delta, reason = null) => ({
    ...head,
    choices: [{ index: 0, delta, finish_reason: reason }],
    usage: null,
  });
  const pieces = calls.flatMap(({ function: { name, arguments: written }, ...call }, index) =>
    [
      { index, ...call, function: { name, arguments: "" } },
      ...piecesOf(written).map((piece) => ({ index, function: { arguments: piece } })),
    ].map((piece, place) => ({ piece, place })),
  );
  const content = [
    chunk({ role: "assistant", content: "" }),
    ...piecesOf(step.reasoning).map((piece) => chunk({ reasoning_content: piece })),
    ...piecesOf(step.text).map((piece) => chunk({ content: piece })),
    ...piecesOf(step.refusal).map((piece) => chunk({ refusal: piece })),
    ...pieces.sort((a, b) => a.place - b.place).map(({ piece }) => chunk({ tool_calls: [piece] })),
  ];
  if (step.ends === "error")
    return [...content, { error: { message: step.message ?? "Overloaded.", type: "server_error" } }];
  if (step.ends) return content;
  return [...content, chunk({}, finish), ...(usage && options?.include_usage ? [{ ...head, choices: [], usage }] : [])];
}

function stream(response, step, body, turn) {
  const events = (step.chunks ?? chunksOf(step, body, turn)).map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`);
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const event of events) response.write(event);
  if (step.ends === "broken") response.write("data: {", () => response.socket?.end());
  else if (step.ends !== "hangs") response.end(step.ends ? "" : "data: [DONE]\n\n");
}
