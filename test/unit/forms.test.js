import fc from "fast-check";
import { expect, test } from "vitest";
import { valueFromText } from "../../cards/arguments.ts";
import { violation } from "../../cards/schema.ts";
import { answerFrom, ELICIT } from "../../protocol/mcp/forms.ts";

function answer(properties, parts) {
  const requestedSchema = { type: "object", properties, required: Object.keys(properties) };
  return answerFrom({ method: ELICIT, params: { requestedSchema } }, parts, { valueFromText, violation });
}

test("a value answers a form of one field alike as text and as data", () => {
  const values = fc.oneof(fc.string({ minLength: 1 }), fc.integer(), fc.boolean());
  const property = fc.property(fc.constantFrom("name", "action", "content"), values, (field, value) => {
    const properties = { [field]: { type: typeof value } };
    const accepted = { response: { action: "accept", content: { [field]: value } } };
    expect(answer(properties, [{ text: String(value) }])).toEqual(accepted);
    expect(answer(properties, [{ data: { [field]: value } }])).toEqual(accepted);
  });
  fc.assert(property, { seed: 1 });
});

test("cancel declines a form, unless it is a value of the form's own action field", () => {
  const cancel = [{ data: { action: "cancel" } }];
  expect(answer({ name: { type: "string" } }, cancel)).toEqual({ response: { action: "cancel" } });
  expect(answer({ action: { enum: ["keep", "cancel"] } }, cancel).response.action).toBe("accept");
});

test("no declines a bare confirmation, and text can't fill two fields", () => {
  expect(answer({}, [{ text: "No" }])).toEqual({ response: { action: "decline" } });
  expect(answer({ a: { type: "string" }, b: { type: "string" } }, [{ text: "x" }]).problem).toContain("a, b");
});
