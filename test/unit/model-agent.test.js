import fc from "fast-check";
import { expect, test } from "vitest";
import { schemaCheck } from "../../src/config/expressions/schemas.ts";
import { parseConfig } from "../../src/config/parse.ts";
import { extractJson } from "../../src/kinds/model/structured.ts";

const model = { url: "http://127.0.0.1:1/v1", name: "local" };
const a = { a2a: "http://127.0.0.1:1" };

test.each([
  [{ m: { model, tools: "aa/find" } }, "no agent is named aa"],
  [{ m: { model, guardrails: { output: { judge: "aa" } } } }, "no agent is named aa"],
  [{ m: { model, tools: "p" }, p: { pipeline: ["m"] } }, "m → p → m"],
  [{ m: { model, guardrails: { input: { judge: "m" } } } }, "m → m"],
  [{ m: { model, maxCost: 1 } }, "has no price"],
  [{ m: { model, guardrails: { input: { match: "(?=a)" } } } }, "RE2"],
  [{ m: { model, guardrails: { input: { match: "a", forbid: "b" } } } }, "one of match"],
  [{ m: { model, output: { type: "text" } } }, "JSON Schema"],
  [{ m: { model, boundary: { allow: { skill: "ask", arguments: "/key" } } } }, "no secret"],
  [{ m: { model }, p: { pipeline: ["m", "a"], pass: "stream" } }, "can't pass a stream"],
  [{ m: { ...a, tools: "a" } }, "only an agent with model"],
])("the settings of case %# are refused at start", (agents, words) => {
  expect(() => parseConfig({ agents: { a, ...agents } })).toThrow(words);
});

test("any JSON is found again, bare or in a fence, also with a fence in its strings", () => {
  const value = fc.oneof(fc.jsonValue({ maxDepth: 4 }), fc.constant({ code: "```js\n1\n```" }));
  const frame = fc.constantFrom(["", ""], ["```\n", "\n```"], ["Here it is:\n```JSON\n", "\n```\nAnything else?"]);
  const isFound = (given, [before, after]) => {
    const json = JSON.stringify(given, null, 2);
    expect(extractJson(before + json + after, 64)).toEqual(JSON.parse(json));
  };
  fc.assert(fc.property(value, frame, isFound), { seed: 8 });
});

test("of several fenced blocks the last JSON counts, and prose has none", () => {
  expect(extractJson("```json\n1\n``` or rather ```json\n2\n``` as in ```sh\nls\n```", 64)).toBe(2);
  expect(extractJson("It is {a: 1}.", 64)).toBeUndefined();
});

test("a schema that can't be applied passes nothing", () => {
  expect(schemaCheck({ $ref: "#/$defs/missing" })({})).toMatch(/can't be applied/);
});
