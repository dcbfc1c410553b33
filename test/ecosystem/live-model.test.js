/** Model agents on a real llama.cpp server and a real model. What is judged is the wire, not the model's wit. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import * as z from "zod";
import { a2aCaller } from "../support/a2a-callers.js";
import { recordsOf } from "../support/audit.js";
import { scratchFolder } from "../support/cleanup.js";
import { mcpClient, textOf } from "../support/clients.js";
import { waybill } from "../support/command.js";
import { gateway } from "../support/gateway.js";
import { mcpStandIn } from "../support/http.js";
import { mcpServer } from "../support/mcp-server.js";
import { contentsOf, errorOf, reasonOf } from "../support/model-agents.js";
import { fakeKey } from "../support/secrets.js";
import { PIXEL } from "../support/tools.js";
import { CONTEXT_TOKENS, llamaServer, TOOLS_TEMPLATE, tapped } from "./live-model/llama-server.js";

/** A prompt that is partly cached gives slightly other numbers, and so at times other words. */
const PARAMS = { temperature: 0, seed: 1, cache_prompt: false, max_tokens: 48 };
const QUESTION = "What is the capital of France?";
const STORY = "Tell me a long story.";
const PATIENT = { timeout: 60_000, interval: 50 };

const [llama, withTools] = await Promise.all([llamaServer(), llamaServer(TOOLS_TEMPLATE)]);
const weather = await mcpServer({
  register: (server) =>
    server.registerTool(
      "weather",
      { description: "Tells the weather.", inputSchema: z.object({ city: z.enum(["Paris", "Rome"]) }) },
      ({ city }) => ({ content: [{ type: "text", text: `It is 17 degrees in ${city}.` }] }),
    ),
});

const endpoint = (params, { url } = llama) => ({ url, name: "smollm2", params: { ...PARAMS, ...params } });
const asked = (content) => ({ role: "user", content });
const direct = (content, params) => llama.chat({ ...PARAMS, ...params, messages: [asked(content)] });
const answerIn = ({ choices }) => choices[0].message.content;
const objectOf = (properties) => ({ type: "object", properties, required: Object.keys(properties) });

/** A gateway with the model agent `lead`. `replies()` gives the audit log's event for each reply of its model. */
async function agentWith(lead, agents) {
  const key = fakeKey();
  const running = await gateway({ agents: { lead, ...agents }, callers: { user: { key, allow: "*", admin: true } } });
  const client = await a2aCaller(`${running.url}/agents/lead`, "JSONRPC 1.0", { key });
  const records = recordsOf(running.url, key);
  const replies = async () => (await records.events()).filter(({ action }) => action === "model");
  return { ...client, url: running.url, key, records, replies };
}

test.each([QUESTION, "Repeat this: привет, 你好 🙂"])("the streamed text is the server's own: %s", async (request) => {
  const lead = await agentWith({ model: endpoint() });
  const pieces = [];
  for await (const { artifactUpdate } of lead.stream(request)) {
    if (artifactUpdate) pieces.push(artifactUpdate.artifact.parts[0].text ?? "");
  }
  expect(pieces.join("")).toBe(answerIn(await direct(request)));
  expect(pieces.filter(Boolean).length).toBeGreaterThan(2);
});

test.each([true, false])("the tokens and their cost are by the server's own count (stream: %s)", async (stream) => {
  const lead = await agentWith({ model: { ...endpoint({ stream }), price: { input: 1000, output: 2000 } } });
  const [task, completion] = [await lead.send(QUESTION), await direct(QUESTION)];
  const { prompt_tokens: input, completion_tokens: output, total_tokens: tokens } = completion.usage;
  expect(textOf(task)).toBe(answerIn(completion));
  expect(await lead.replies()).toMatchObject([{ task: task.id, outcome: "stop", tokens }]);
  expect(await lead.records.usage("by=agent")).toMatchObject([
    { agent: "lead", tokens, cost: expect.closeTo((input + 2 * output) / 1000) },
  ]);
});

test("a prompt that the server has cached counts in full", async () => {
  const lead = await agentWith({ model: endpoint({ cache_prompt: true, max_tokens: 1 }) });
  await lead.send(QUESTION);
  await lead.send(QUESTION);
  const { usage } = await direct(QUESTION, { cache_prompt: true, max_tokens: 1 });
  expect(usage.prompt_tokens_details.cached_tokens).toBeGreaterThan(0);
  expect((await lead.replies()).map(({ tokens }) => tokens)).toEqual([usage.total_tokens, usage.total_tokens]);
});

test("a forced call reaches an MCP tool, and its result goes back to the model, which is then free", async () => {
  const tap = await tapped(withTools);
  const model = endpoint({ tool_choice: "required", max_tokens: 64 }, tap);
  const lead = await agentWith({ model, tools: ["tools"], maxSteps: 2 }, { tools: { mcp: weather.url } });
  // The grammar lets a model write text before its call, and one this small would never come to the call.
  const task = await lead.send(
    'Repeat this: <tool_call>{"name": "tools__weather", "arguments": {"city": "Paris"}}</tool_call>',
  );
  const [first, second] = tap.requests.map(({ body }) => ({ ...body, stream: false, stream_options: undefined }));
  const [calling, answering] = [await withTools.chat(first), await withTools.chat(second)];
  const written = calling.choices[0].message.tool_calls.map((call) => JSON.parse(call.function.arguments));
  expect(written[0]).toEqual({ city: "Paris" });
  expect(weather.calls().map((call) => call.arguments)).toEqual(written);
  expect(contentsOf(second, "tool")).toEqual(written.map(({ city }) => `It is 17 degrees in ${city}.`));
  expect([first.tool_choice, second.tool_choice]).toEqual(["required", undefined]);
  expect([task.status.state, textOf(task)]).toEqual(["TASK_STATE_COMPLETED", answerIn(answering)]);
  expect((await lead.replies()).map(({ tokens }) => tokens)).toEqual(
    [calling, answering].map(({ usage }) => usage.total_tokens),
  );
});

test.each([
  { type: "string", pattern: "^[A-Z]" },
  { type: "array", items: true },
  { type: "array", prefixItems: [{ type: "string" }], items: false },
  { $ref: "#" },
])("a tool whose schema the server refuses does not stop the agent: %j", async (field) => {
  const parameters = { type: "object", properties: { field } };
  const tool = { type: "function", function: { name: "odd", parameters } };
  const { error } = await withTools.chat({ ...PARAMS, messages: [asked(QUESTION)], tools: [tool] });
  expect(error.message).toContain("JSON schema conversion failed");

  const odd = await mcpStandIn({ "tools/list": () => ({ tools: [{ name: "odd", inputSchema: parameters }] }) });
  const model = endpoint({ max_tokens: 1 }, withTools);
  const lead = await agentWith({ model, tools: ["odd"] }, { odd: { mcp: odd.url } });
  await lead.send(QUESTION);
  const bare = await withTools.chat({ ...PARAMS, max_tokens: 1, messages: [asked(QUESTION)] });
  const [reply] = await lead.replies();
  expect(reply.tokens).toBeGreaterThan(bare.usage.total_tokens + 40);
});

test("structured output fits its schema, over A2A and over MCP", async () => {
  const output = objectOf({ city: { enum: ["Paris", "Rome"] }, isCapital: { type: "boolean" } });
  const lead = await agentWith({ model: endpoint(), output: { ...output, additionalProperties: false } });
  const { data } = (await lead.send(QUESTION)).artifacts[0].parts[0];
  expect(data).toEqual({ city: expect.stringMatching(/^(Paris|Rome)$/), isCapital: expect.any(Boolean) });
  const client = await mcpClient(`${lead.url}/mcp`, { key: lead.key });
  const result = await client.callTool({ name: "lead__ask", arguments: { message: QUESTION } });
  expect(result.structuredContent).toEqual(data);
});

test.each([
  [{ pattern: "^[A-Z]" }, true],
  [{ pattern: "^\\w+$" }, true],
  [{ maxLength: 10_000 }, true],
  [{ maxLength: 10_000 }, false],
])("so does output whose schema the server can't compile: %j (stream: %s)", async (bounds, stream) => {
  const schema = { ...objectOf({ city: { type: "string", ...bounds } }), additionalProperties: false };
  const { error } = await direct(QUESTION, { response_format: { type: "json_schema", json_schema: { schema } } });
  expect(error.message).toMatch(/schema conversion failed|Failed to parse input/);

  const lead = await agentWith({ model: { ...endpoint({ stream }), retries: 0 }, output: schema });
  const task = await lead.send(QUESTION);
  expect(task.artifacts?.[0].parts, JSON.stringify(task.status)).toMatchObject([
    { data: { city: expect.any(String) } },
  ]);
});

test("a reply that max_tokens cuts off fails the task, which keeps its beginning", async () => {
  const task = await (await agentWith({ model: endpoint({ max_tokens: 8 }) })).send(STORY);
  expect(task.metadata["waybill/error"]).toMatchObject({ code: "TOKEN_LIMIT", reason: "LENGTH" });
  expect(reasonOf(task)).toContain("Raise max_tokens");
  expect(textOf(task)).toBe(answerIn(await direct(STORY, { max_tokens: 8 })));
});

test("the agent's own budget cuts a reply off too", async () => {
  const task = await (await agentWith({ model: endpoint(), maxTokens: 8 })).send(STORY);
  expect([errorOf(task), reasonOf(task)]).toEqual(["TOKEN_LIMIT", expect.stringContaining("agents.lead.maxTokens")]);
  expect(textOf(task)).toBe(answerIn(await direct(STORY, { max_tokens: 8 })));
});

test.each([
  ["a prompt over the context's size", "word ".repeat(CONTEXT_TOKENS), /not fit its context.*\(512 tokens\)/],
  ["an image", [{ text: "What is this?" }, { raw: PIXEL, mediaType: "image/png" }], /Send it only text/],
])("%s is refused with its cause, and not tried again", async (_, content, advice) => {
  const tap = await tapped(llama);
  const task = await (await agentWith({ model: endpoint({}, tap) })).send(content);
  expect(tap.requests).toHaveLength(1);
  expect([errorOf(task), reasonOf(task)]).toEqual(["MODEL_REFUSED", expect.stringMatching(advice)]);
});

test("a cancel frees the server's slot", async () => {
  const limit = 400;
  const lead = await agentWith({ model: endpoint({ max_tokens: limit, ignore_eos: true }) });
  let id;
  for await (const { task, artifactUpdate } of lead.stream(STORY)) {
    id ??= task.id;
    if (artifactUpdate) break;
  }
  expect((await llama.slot()).is_processing).toBe(true);
  expect((await lead.cancel({ id })).status.state).toBe("TASK_STATE_CANCELED");
  await vi.waitUntil(async () => !(await llama.slot()).is_processing, PATIENT);
  expect([(await llama.slot()).next_token].flat()[0].n_decoded).toBeLessThan(limit / 2);
});

test("waybill check passes the server, and tells what it was not started for", async () => {
  const cwd = scratchFolder();
  const agents = {
    tools: { mcp: weather.url },
    plain: { model: endpoint() },
    able: { model: endpoint({}, withTools), tools: ["tools"] },
    unable: { model: endpoint(), tools: ["tools"] },
  };
  const routing = { embeddings: { url: llama.url, name: "smollm2" } };
  writeFileSync(join(cwd, "waybill.json"), JSON.stringify({ agents, routing }));
  const { findings } = JSON.parse((await waybill(["check", "--json"], { cwd }).exit).stdout);
  expect(
    Object.fromEntries(findings.map(({ subject, level, message }) => [subject, `${level}: ${message}`])),
  ).toMatchObject({
    "agents.plain.model": "ok: smollm2 answers.",
    "agents.able.model": "ok: smollm2 answers.",
    "agents.unable.model": expect.stringMatching(/^warning: .*show it no tools/),
    "routing.embeddings": expect.stringMatching(/^problem: .*started for this use.*--embeddings/),
  });
});

test("routing.model names one of the candidates", async () => {
  const skilled = (id, description) => ({ model: endpoint({ max_tokens: 1 }), skills: [{ id, description }] });
  const { url } = await gateway({
    agents: { sky: skilled("weather", "Tells the weather."), bank: skilled("pay", "Pays an invoice.") },
    routing: { model: { ...endpoint(), timeout: "60s" } },
  });
  const task = await (await a2aCaller(url, "JSONRPC 1.0")).send("Will it rain tomorrow?");
  expect(task.metadata["waybill/route"]).toMatchObject({ by: "model", agent: expect.stringMatching(/^(sky|bank)$/) });
});
