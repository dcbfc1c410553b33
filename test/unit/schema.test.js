import { expect, test } from "vitest";
import { violation } from "../../cards/schema.ts";

test("a format in one field and a choice in another leave the rest checked", () => {
  const schema = {
    properties: {
      mail: { format: "email" },
      size: { oneOf: [{ const: "S" }, { const: "L" }] },
      count: { maximum: 100 },
    },
  };
  expect(violation(schema, { count: 1000 })).toContain("/count");
  expect(violation(schema, { mail: "left to the agent", size: "S" })).toBeUndefined();
});

test("a pattern that we don't run never causes a refusal", () => {
  const choice = { oneOf: [{ pattern: "^a" }, { $ref: "#/$defs/b" }] };
  expect(violation({ properties: { choice }, $defs: { b: { pattern: "^b" } } }, { choice: "a" })).toBeUndefined();
});
