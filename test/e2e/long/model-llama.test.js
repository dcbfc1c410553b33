/** The stand-in replays what llama.cpp's server answers in test/ecosystem/live-model.test.js. */
import { expect, test } from "vitest";
import { a2aCaller } from "../../support/a2a-callers.js";
import { textOf } from "../../support/clients.js";
import { gateway } from "../../support/gateway.js";
import { mcpStandIn } from "../../support/http.js";
import { calling, cast, errorOf, reasonOf } from "../../support/model-agents.js";

const inputSchema = {
  type: "object",
  properties: {
    pattern: { type: "string", description: "A name.", pattern: "^[A-Z]", default: { pattern: "kept" } },
    list: { type: "array", items: true, maxItems: 5000 },
    pair: { type: "array", prefixItems: [{ type: "string" }], items: false },
    inner: { anyOf: [{ $ref: "#" }, { type: "null" }] },
  },
  additionalProperties: false,
};
const output = { type: "object", properties: { code: { type: "string", pattern: "^\\d+$" } }, required: ["code"] };
const tools = await mcpStandIn({
  "tools/list": () => ({ tools: [{ name: "find", inputSchema }] }),
  "tools/call": () => ({ content: [{ type: "text", text: "found" }] }),
});
const { model, play } = await cast();
const agent = (name, settings, more) => ({ [name]: { model: model(name, { retries: 0, ...more }), ...settings } });
const NAMED = { type: "function", function: { name: "tools__find" } };
const { url } = await gateway({
  agents: {
    tools: { mcp: tools.url },
    ...agent("plain", {}, { retries: 2 }),
    ...agent("tooled", { tools: "tools" }),
    ...agent("begun", { tools: "tools" }),
    ...agent("required", { tools: "tools" }, { params: { tool_choice: "required" } }),
    ...agent("named", { tools: "tools" }, { params: { tool_choice: NAMED } }),
    ...agent("streamed", { output }),
    ...agent("whole", { output }),
    ...agent("hopeless", { output }),
    ...agent("guarded", { guardrails: { output: [{ forbid: "Draft" }] } }),
  },
});
const client = await a2aCaller(url, "JSONRPC 1.0");
const ask = (name) => client.send("Go", { skill: `${name}__ask` });

const NO_GRAMMAR = {
  status: 400,
  message:
    "Unable to generate parser for this template. Automatic parser generation failed: JSON schema conversion failed:\nPattern must start with '^' and end with '$'",
};
const UNPARSED = "Failed to parse input at pos 22: Draft of an answer.";
const codeIn = ({ response_format: format }) => format?.json_schema.schema.properties.code;

test("a tool's schema that makes no grammar is sent looser from then on", async () => {
  const chats = play("tooled", NO_GRAMMAR, "Done");
  expect([textOf(await ask("tooled")), textOf(await ask("tooled"))]).toEqual(["Done", "Done"]);
  const loose = {
    type: "object",
    properties: {
      pattern: { type: "string", description: 'A name. (pattern: "^[A-Z]")', default: { pattern: "kept" } },
      list: { type: "array", items: { description: "Any value." }, description: "(maxItems: 5000)" },
      pair: { type: "array", prefixItems: [{ type: "string" }] },
      inner: { anyOf: [{ description: '($ref: "#")' }, { type: "null" }] },
    },
    additionalProperties: false,
  };
  expect(chats.map(({ tools }) => tools[0].function.parameters)).toEqual([inputSchema, loose, loose]);
});

test.each([
  ["streamed", { ends: "error", message: UNPARSED }],
  ["whole", { status: 500, message: UNPARSED }],
])("so is an output's (%s), and the answer is still held to the schema as written", async (name, failure) => {
  const chats = play(name, failure, '{"code":"x"}', '{"code":"7"}');
  expect((await ask(name)).artifacts[0].parts).toMatchObject([{ data: { code: "7" } }]);
  expect(chats.map((body) => "pattern" in codeIn(body))).toEqual([true, false, false]);
});

test("an output's schema is left out if the looser one fails too, and then the tries end", async () => {
  const chats = play("hopeless", NO_GRAMMAR);
  expect(errorOf(await ask("hopeless"))).toBe("MODEL_REFUSED");
  expect(chats.map((body) => codeIn(body)?.type)).toEqual(["string", "string", undefined]);
});

test("a reply that fails after some text is not continued by another", async () => {
  const chats = play("begun", { text: "Let me see.", ends: "error", message: UNPARSED }, "Done");
  expect([errorOf(await ask("begun")), chats.length]).toEqual(["MODEL_UNAVAILABLE", 1]);
});

test("an error that quotes the model takes no draft past the guardrails", async () => {
  play("guarded", { ends: "error", message: UNPARSED });
  const task = await ask("guarded");
  expect(reasonOf(task)).toContain("Failed to parse input");
  expect(JSON.stringify(task)).not.toContain("Draft");
});

test.each(["required", "named"])("a forced call (%s) is forced only once", async (name) => {
  const chats = play(name, ({ tool_choice }) => (tool_choice ? calling(["tools__find", {}]) : "Done"));
  expect([textOf(await ask(name)), chats.length]).toEqual(["Done", 2]);
});

test.each([
  [
    400,
    "request (931 tokens) exceeds the available context size (512 tokens), try increasing it",
    "not fit its context",
  ],
  [500, "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj", "only text"],
  [501, "This server does not support embeddings. Start it with `--embeddings`", "started for this use"],
])("a %i that waiting can't fix is not retried, and has its own advice", async (status, message, advice) => {
  const chats = play("plain", { status, message });
  const task = await ask("plain");
  expect([errorOf(task), reasonOf(task), chats.length]).toEqual(["MODEL_REFUSED", expect.stringContaining(advice), 1]);
});
